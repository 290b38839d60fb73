"""The sandbox, and the ways in and out of it: the portal for devenv, the gateway for the user, NAT for the VMs."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from devenv.backends import machine
from devenv.backends.services import Service
from devenv.backends.web import LabClient
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.engine.waiting import NotYetError
from devenv.phases.site import Check

if TYPE_CHECKING:
    from devenv.phases.embedded.site import EmbeddedSite

SANDBOX = "sandbox"
UPLINK = "uplink"
UPLINK_RESOLVER = "10.0.2.3"  # slirp4netns passes queries to this address on to the host's resolver.
API_SERVER_PORT = 6443


def steps(site: "EmbeddedSite") -> Iterator[Step]:
    yield Step("namespaces", "configure", partial(_namespaces, site), ("folder", "packages"))
    yield Step("uplink", "configure", partial(_uplink, site), ("namespaces",))
    yield Step("gateway", "launch", partial(_gateway, site), ("namespaces",))


def checks(site: "EmbeddedSite") -> Iterator[Check]:
    yield Check("Ironic answers on the host's loopback", partial(_ironic_answers_outside, site))
    if has_uplink(site):
        yield Check("the lab has a route out", partial(_require_route, site, wanted=True))
    else:
        yield Check("the lab has no route out", partial(_require_route, site, wanted=False))


def has_uplink(site: "EmbeddedSite") -> bool:
    return site.lab.has_vms and not site.settings.devenv_isolated


def choose_ports(site: "EmbeddedSite") -> dict[str, int]:
    """The ports that the lab had before, unless another program has taken one since."""
    ports: dict[str, int] = dict(site.ledger.fact("ports", {}))
    for name in "kubernetes", "ironic":
        if name not in ports or not (site.services.is_running("gateway") or machine.port_is_free(ports[name])):
            ports[name] = machine.free_port(avoid=ports.values())
    return ports


def _namespaces(site: "EmbeddedSite") -> Work:
    services = site.services

    def start() -> None:
        site.ledger.claim(SANDBOX, site.label)
        services.start_supervisor()

    if not site.sandbox.running:
        yield Change("create", "network, mount and process namespaces", start)
    yield Confirm(partial(site.ledger.claim, SANDBOX, site.label))
    yield from services.running(services.of_helper("portal", "portal", {}))
    yield Confirm(partial(services.wait, "portal", "the lab's portal", site.sandbox.portal_answers))


def _uplink(site: "EmbeddedSite") -> Work:
    if not has_uplink(site):
        yield from site.services.removed(UPLINK)
        return
    argv = [
        *("slirp4netns", "--configure", "--mtu=65520", "--disable-host-loopback", "--enable-seccomp"),
        *("--netns-type=path", str(site.sandbox.places.network), UPLINK),
    ]
    yield from site.services.running(Service(UPLINK, argv, as_root=True, on_host_network=True))
    yield Confirm(partial(site.services.wait, UPLINK, "a route out", partial(_default_route, site)))


def _gateway(site: "EmbeddedSite") -> Work:
    targets = {
        "kubernetes": ("127.0.0.1", API_SERVER_PORT),
        "ironic": (str(site.lab.ironic_address), site.settings.ironic_api_port),
    }
    forwards = [{"port": site.ports[name], "sides": ["host", "lab"], "to": to} for name, to in targets.items()]
    gateway = site.services.of_helper(
        "gateway", "gateway", {"forwards": forwards, "towards": "lab"}, on_host_network=True
    )
    yield Confirm(partial(site.ledger.record, ports=site.ports))
    yield from site.services.running(gateway)
    listening = partial(machine.port_answers, site.ports["ironic"])
    yield Confirm(partial(site.services.wait, "gateway", "the lab's ports on the host's loopback", listening))


def _default_route(site: "EmbeddedSite") -> str:
    return site.run(["ip", "route", "show", "default"]).strip()


def _require_route(site: "EmbeddedSite", *, wanted: bool) -> None:
    if bool(route := _default_route(site)) != wanted:
        raise NotYetError(route or "there is no default route")


def _ironic_answers_outside(site: "EmbeddedSite") -> None:
    if "ironic" not in site.endpoints():
        raise NotYetError("the lab has not been launched")
    with LabClient(site.endpoints()["ironic"]) as client:
        if (status := client.get("/").status_code) != 200:
            raise NotYetError(f"the answer was {status}")
