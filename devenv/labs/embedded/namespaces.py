"""The sandbox, and the ways across its border.

The namespace agent lets devenv in, the port forwarder lets the user in, and the uplink lets the VMs out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from devenv.backends import machine
from devenv.backends.services import Service, Services
from devenv.backends.web import LabClient
from devenv.components.supervisor import ensure_supervisor
from devenv.core import Check, Part, Probe, Steps, Transport, facts
from devenv.core.parts import KUBERNETES_IS_READY
from devenv.core.transport import HostTransport
from devenv.engine import NotYetError, Record, Step, Wait, Work

# The services' names appear in JSON, and so cannot change.
AGENT, PORT_FORWARDER = "portal", "gateway"
AGENT_VERSION = "2"  # Raised with each new operation, so that `up` replaces an agent that lacks it.
UPLINK, RESOLVER = "uplink", "resolver"
UPLINK_RESOLVER = "10.0.2.3"  # slirp4netns passes queries to this address on to the host's resolver.
API_SERVER_PORT = 6443


@dataclass
class Namespaces(Part):
    transport: Transport
    services: Services

    def packages(self) -> Iterator[str]:
        if self.has_uplink():
            yield "nat"

    def endpoints(self) -> dict[str, str]:
        schemes = {"kubernetes": "https", "ironic": self.lab.ironic_scheme}
        return {name: f"{schemes[name]}://127.0.0.1:{port}" for name, port in self.ledger.get(facts.PORTS).items()}

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.NAMESPACES, "configure", self._namespaces, (Steps.FOLDER, Steps.PACKAGES))
        yield Step("uplink", "configure", self._uplink, (Steps.NAMESPACES,))
        # The ports are chosen here, before any step runs, so that all steps see the same ones.
        yield Step(Steps.PORT_FORWARDER, "launch", partial(self._port_forwarder, self.ports), (Steps.NAMESPACES,))

    def checks(self) -> Iterator[Check]:
        yield Check("Ironic answers on the host's loopback", self._ironic_answers_outside)
        if self.has_uplink():
            yield Check("the lab has a route out", partial(self._require_route, wanted=True))
        else:
            yield Check("the lab has no route out", partial(self._require_route, wanted=False))

    def probes(self) -> Iterator[Probe]:
        yield Probe(AGENT, self.services.sandbox.agent_answers)
        if url := self.endpoints().get("kubernetes"):
            shown_by = "" if self.context.pivot else KUBERNETES_IS_READY
            yield Probe(PORT_FORWARDER, HostTransport().answers(url), ("kube-apiserver",), shown_by)

    def has_uplink(self) -> bool:
        return self.lab.has_vms and not self.settings.devenv_isolated

    @cached_property
    def ports(self) -> dict[str, int]:
        """The loopback ports of Kubernetes and Ironic: those that the lab had, unless another program took one."""
        ports = dict(self.ledger.get(facts.PORTS))
        for name in "kubernetes", "ironic":
            if name not in ports or not (self.services.is_running(PORT_FORWARDER) or machine.port_is_free(ports[name])):
                ports[name] = machine.free_port(avoid=ports.values())
        return ports

    def _namespaces(self) -> Work:
        services = self.services

        yield from ensure_supervisor(self.context, services, "network, mount and process namespaces")
        yield from services.ensure_running(services.of_helper(AGENT, "portal", {}, inputs=[AGENT_VERSION]))
        yield Wait(services.wait, AGENT, "the lab's namespace agent", services.sandbox.agent_answers)

    def _uplink(self) -> Work:
        if not self.has_uplink():
            for name in RESOLVER, UPLINK:
                yield from self.services.ensure_removed(name)
            return
        argv = [
            *("slirp4netns", "--configure", "--mtu=65520", "--disable-host-loopback", "--enable-seccomp"),
            *("--netns-type=path", str(self.services.sandbox.places.network), UPLINK),
        ]
        yield from self.services.ensure_running(Service(UPLINK, argv, as_root=True, on_host_network=True))
        yield Wait(self.services.wait, UPLINK, "a route out", self._default_route)
        yield from self._resolver()

    def _resolver(self) -> Work:
        """The lab has a loopback of its own, where nothing else would answer in systemd-resolved's place."""
        if not (addresses := machine.nameservers_on_loopback()):
            yield from self.services.ensure_removed(RESOLVER)
            return
        argv = [
            *("dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--log-facility=-"),
            *("--no-hosts", "--no-resolv", "--cache-size=0", f"--server={UPLINK_RESOLVER}", "--bind-interfaces"),
            f"--listen-address={','.join(addresses)}",
        ]
        yield from self.services.ensure_running(Service(RESOLVER, argv))
        listens = partial(self.transport.run, ["ss", "--no-header", "--listening", "--udp", f"src {addresses[0]}:53"])
        yield Wait(self.services.wait, RESOLVER, "the lab's resolver", listens)

    def _port_forwarder(self, ports: dict[str, int]) -> Work:
        address = self.lab.ironic_address
        # By the loopback source, Ironic's launcher knows a caller from outside, and refuses it the agent's endpoints.
        source = "127.0.0.1" if address.version == 4 else "::1"
        targets: dict[str, dict[str, object]] = {
            "kubernetes": {"to": ("127.0.0.1", API_SERVER_PORT)},
            "ironic": {"to": (str(address), self.settings.ironic_api_port), "source": source},
        }
        forwards = [{"port": ports[name], "sides": ["host", "lab"], **target} for name, target in targets.items()]
        request = {"forwards": forwards, "towards": "lab"}
        forwarder = self.services.of_helper(PORT_FORWARDER, "gateway", request, on_host_network=True)
        yield Record(self.ledger.set, facts.PORTS, ports)
        yield from self.services.ensure_running(forwarder)
        listening = partial(machine.port_answers, ports["ironic"])
        yield Wait(self.services.wait, PORT_FORWARDER, "the lab's ports on the host's loopback", listening)

    def _default_route(self) -> str:
        """From the kernel's own table, since a lab of fake nodes does without `ip`."""
        routes = (line.split() for line in self.transport.run(["cat", "/proc/net/route"]).splitlines())
        return "".join(f"there is a default route through {route[0]}" for route in routes if route[1] == "00000000")

    def _require_route(self, *, wanted: bool) -> None:
        if bool(route := self._default_route()) != wanted:
            raise NotYetError(route or "there is no default route")

    def _ironic_answers_outside(self) -> None:
        if "ironic" not in self.endpoints():
            raise NotYetError("the lab has not been launched")
        with LabClient(self.endpoints()["ironic"]) as client:
            if (status := client.get("/").status_code) != 200:
                raise NotYetError(f"the answer was {status}")
