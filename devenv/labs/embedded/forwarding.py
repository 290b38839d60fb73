"""Ports on the host's loopback for the APIs that a lab has only at times."""

from dataclasses import dataclass
from functools import cached_property, partial

from devenv.backends import machine
from devenv.backends.services import Services
from devenv.core import InContext, facts
from devenv.engine import Record, Wait, Work


@dataclass
class Forward(InContext):
    """The port is the same inside the lab, and stays the same unless another program takes it."""

    services: Services
    name: str

    @property
    def service(self) -> str:
        return f"{self.name}-gateway"

    @property
    def last_port(self) -> int:
        return self.ledger.get(facts.FORWARDED_PORT.of(self.name))

    @cached_property
    def port(self) -> int:
        if self.last_port and (self.services.is_running(self.service) or machine.port_is_free(self.last_port)):
            return self.last_port
        return machine.free_port(avoid=self.ledger.get(facts.PORTS).values())

    def ensure_running(self, host: str, port: int, *, is_proxy: bool = False) -> Work:
        forward = {"port": self.port, "sides": ["host", "lab"], "to": [host, port], "is_proxy": is_proxy}
        request = {"forwards": [forward], "towards": "lab"}
        yield Record(self.ledger.set, facts.FORWARDED_PORT.of(self.name), self.port)
        yield from self.services.ensure_running(
            self.services.of_helper(self.service, "gateway", request, on_host_network=True)
        )
        yield Wait(self.services.wait, self.service, f"the port {self.port}", partial(machine.port_answers, self.port))

    def ensure_removed(self) -> Work:
        if self.last_port:
            yield from self.services.ensure_removed(self.service)
