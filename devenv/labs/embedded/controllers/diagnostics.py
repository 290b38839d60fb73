"""Brings the controllers' metrics and profiles to the host's loopback."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from devenv.backends import machine
from devenv.backends.kube import Kubernetes
from devenv.backends.services import Services
from devenv.components.controllers import diagnostics
from devenv.core import Part, Steps, facts
from devenv.engine import Record, Step, Wait, Work
from devenv.engine.ledger import Fact
from devenv.model.controllers import Controller, Ports

SERVICE = "diagnostics-gateway"


def port_fact(controller: Controller) -> Fact[int]:
    return facts.FORWARDED_PORT.of(f"{controller.name} diagnostics")


@dataclass
class DiagnosticsAccess(Part):
    """Each port stays the same unless another program takes it."""

    kubernetes: Kubernetes
    services: Services
    controllers: Sequence[Controller]

    def steps(self) -> Iterator[Step]:
        if self.controllers or SERVICE in self.ledger.get(facts.SERVICES):
            yield Step(diagnostics.STEP, "launch", self._work, (Steps.KUBERNETES,), after=(Steps.TARGET,))

    def _work(self) -> Work:
        services, ports = self.services, self._ports()
        if not ports:
            yield from services.ensure_removed(SERVICE)
            return
        forwards = [
            {"port": port, "sides": ["host", "lab"], "to": ["127.0.0.1", Ports.of(controller).metrics]}
            for controller, port in ports.items()
        ]
        yield Record(self.ledger.set_together, *((port_fact(controller), port) for controller, port in ports.items()))
        request = {"forwards": forwards, "towards": "lab"}
        yield from services.ensure_running(services.of_helper(SERVICE, "gateway", request, on_host_network=True))
        yield from self.kubernetes.ensure_applied(diagnostics.account())
        listens = partial(machine.port_answers, ports[self.controllers[-1]])
        yield Wait(services.wait, SERVICE, "the controllers' ports on the host's loopback", listens)

    def _ports(self) -> dict[Controller, int]:
        ports, is_running = dict[Controller, int](), self.services.is_running(SERVICE)
        earlier = {controller: self.ledger.get(port_fact(controller)) for controller in self.controllers}
        for controller, port in earlier.items():
            is_kept = port and (is_running or machine.port_is_free(port))
            taken = [*self.ledger.get(facts.PORTS).values(), *earlier.values(), *ports.values()]
            ports[controller] = port if is_kept else machine.free_port(avoid=taken)
        return ports
