"""Ports on the host's loopback for the APIs that a lab has only at times."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from devenv.backends import machine
from devenv.backends.files import SECRET, File, as_yaml
from devenv.backends.services import Services
from devenv.core import InContext, Part, Steps, facts
from devenv.engine import Record, Step, Wait, Work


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


@dataclass
class WorkloadAccess(Part):
    """Lets the workload cluster's kubeconfig work in the user's own shell."""

    services: Services

    @cached_property
    def forward(self) -> Forward:
        return Forward(self.context, self.services, "workload")

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.WORKLOAD_ACCESS, "launch", self._ensure_as_recorded, (Steps.PORT_FORWARDER,))

    def ensure_open(self, kubeconfig: Path, original: str) -> Work:
        server = urlsplit(yaml.safe_load(original)["clusters"][0]["cluster"]["server"])
        api = facts.WorkloadApi(kubeconfig=kubeconfig.name, host=str(server.hostname), port=server.port or 443)
        yield Record(self.ledger.set, facts.WORKLOAD_API, api)
        yield from self._ensure_redirected(api, original)

    def ensure_closed(self) -> Work:
        yield Record(self.ledger.forget, facts.WORKLOAD_API)
        yield from self.forward.ensure_removed()

    def _ensure_as_recorded(self) -> Work:
        """After a reboot, or in a copy of a lab, the port may have to be another."""
        api = self.ledger.get(facts.WORKLOAD_API)
        if api and (path := self.layout.root / api["kubeconfig"]).exists():
            yield from self._ensure_redirected(api, path.read_text())
        else:
            yield from self.forward.ensure_removed()

    def _ensure_redirected(self, api: facts.WorkloadApi, text: str) -> Work:
        # FKAS, which is on the lab's loopback, tells its clusters apart by the port that a request names.
        is_fkas, outside = api["host"] == "127.0.0.1", f"127.0.0.1:{self.forward.port}"
        yield from self.forward.ensure_running(api["host"], api["port"], is_proxy=is_fkas)
        document = yaml.safe_load(text)
        direct = {"server": f"https://{outside}", "tls-server-name": api["host"]}
        document["clusters"][0]["cluster"] |= {"proxy-url": f"http://{outside}"} if is_fkas else direct
        yield from File(self.layout.root / api["kubeconfig"], as_yaml(document), SECRET).changes()
