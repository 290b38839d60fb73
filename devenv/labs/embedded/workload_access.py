"""Lets the workload clusters' kubeconfigs work in the user's own shell."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from devenv.backends.files import SECRET, File, as_yaml
from devenv.backends.services import Services
from devenv.core import Part, Steps, facts
from devenv.engine import Record, Step, Work
from devenv.labs.embedded.forwarding import Forward

FIRST = "workload"


@dataclass
class WorkloadAccess(Part):
    services: Services

    @cached_property
    def forward(self) -> Forward:
        return Forward(self.context, self.services, FIRST)

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.WORKLOAD_ACCESS, "launch", self._ensure_as_recorded, (Steps.PORT_FORWARDER,))

    def ensure_open(self, kubeconfig: Path, original: str) -> Work:
        server = urlsplit(yaml.safe_load(original)["clusters"][0]["cluster"]["server"])
        api = facts.WorkloadApi(kubeconfig=kubeconfig.name, host=str(server.hostname), port=server.port or 443)
        first, others = self._recorded()
        others = [one for one in others if one["kubeconfig"] != kubeconfig.name]
        is_first = first.get("kubeconfig") in (None, kubeconfig.name)
        yield Record(self._record, api if is_first else first, others if is_first else [*others, api])
        yield from self._ensure_redirected(self.forward if is_first else self._forward_of(api), api, original)
        yield from self._ensure_no_other_forwards()

    def ensure_closed(self) -> Work:
        """For the clusters whose kubeconfigs are gone."""
        first, others = self._recorded()
        yield Record(self._record, first if self._exists(first) else {}, list(filter(self._exists, others)))
        yield from self._ensure_no_other_forwards()

    def _recorded(self) -> tuple[facts.WorkloadApi, list[facts.WorkloadApi]]:
        return self.ledger.get(facts.WORKLOAD_API), self.ledger.get(facts.OTHER_WORKLOAD_APIS)

    def _record(self, first: facts.WorkloadApi, others: list[facts.WorkloadApi]) -> None:
        self.ledger.set_together((facts.WORKLOAD_API, first), (facts.OTHER_WORKLOAD_APIS, others))

    def _exists(self, api: facts.WorkloadApi) -> bool:
        return bool(api) and (self.layout.root / api["kubeconfig"]).exists()

    def _forward_of(self, api: facts.WorkloadApi) -> Forward:
        return Forward(self.context, self.services, FIRST + Path(api["kubeconfig"]).stem.removeprefix("kubeconfig"))

    def _wanted(self) -> list[tuple[Forward, facts.WorkloadApi]]:
        first, others = self._recorded()
        pairs = [(self.forward, first), *((self._forward_of(api), api) for api in others)]
        return [(forward, api) for forward, api in pairs if self._exists(api)]

    def _ensure_as_recorded(self) -> Work:
        """After a reboot, or in a copy of a lab, the ports may have to be others."""
        for forward, api in self._wanted():
            yield from self._ensure_redirected(forward, api, (self.layout.root / api["kubeconfig"]).read_text())
        yield from self._ensure_no_other_forwards()

    def _ensure_no_other_forwards(self) -> Work:
        wanted = {forward.service for forward, _ in self._wanted()}
        for name in self.services.names() if self.forward.last_port else ():
            if name.startswith(f"{FIRST}-") and name not in wanted:
                yield from self.services.ensure_removed(name)

    def _ensure_redirected(self, forward: Forward, api: facts.WorkloadApi, text: str) -> Work:
        # FKAS, which is on the lab's loopback, tells its clusters apart by the port that a request names.
        is_fkas, outside = api["host"] == "127.0.0.1", f"127.0.0.1:{forward.port}"
        yield from forward.ensure_running(api["host"], api["port"], is_proxy=is_fkas)
        document = yaml.safe_load(text)
        direct = {"server": f"https://{outside}", "tls-server-name": api["host"]}
        document["clusters"][0]["cluster"] |= {"proxy-url": f"http://{outside}"} if is_fkas else direct
        yield from File(self.layout.root / api["kubeconfig"], as_yaml(document), SECRET).changes()
