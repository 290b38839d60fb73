"""The host as the place where a lab runs."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from devenv.backends.kubeconfig import Kubeconfig
from devenv.backends.services import SUPERVISOR, Services, ServiceStatus
from devenv.components.supervisor import ensure_supervisor, restarts_of
from devenv.core import Platform, Provider, Restart, Steps, facts
from devenv.core.parts import Log, tool_folders
from devenv.engine import Change, Step, Work
from devenv.errors import HostError, UsageError
from devenv.labs.host.part import HostPart
from devenv.model.controllers import ALL


def _statuses_of(part: HostPart) -> list[ServiceStatus]:
    return list(part.statuses())


@dataclass
class HostProvider(Provider):
    """The few things that run as processes do so under `services`, whose supervisor starts only if there are any."""

    services: Services
    platform: Platform
    others: Sequence[HostPart]

    def packages(self) -> Iterator[str]:
        yield from ("lab", "git")

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.SUPERVISOR, "configure", self._supervisor, (Steps.FOLDER,))

    def validate(self) -> None:
        unwanted = (controller.name for controller in ALL if controller not in self.lab.controllers)
        if dropped := [name for name in unwanted if self.ledger.has(facts.CONTROLLER.of(name))]:
            raise UsageError(
                f"the lab's cluster runs {', '.join(dropped)}, and a host lab can only gain controllers",
                hint="Run `devenv down` first, or leave DEVENV_CONTROLLERS as it was.",
            )

    def variables(self) -> dict[str, str]:
        variables = {}
        with contextlib.suppress(HostError):  # `up` reports a tool of the wrong version.
            variables["DEVENV_TOOLS"] = os.pathsep.join(tool_folders(self.others))
        return variables

    def needs_root(self) -> bool:
        works = self._supervisor(), *(part.root_work() for part in self.others)
        return any(isinstance(item, Change) for work in works for item in work)

    def endpoints(self) -> dict[str, str]:
        clusters = Kubeconfig(self.layout.kubeconfig).read()["clusters"]
        kubernetes = {"kubernetes": clusters[0]["cluster"]["server"]} if clusters else {}
        return kubernetes | {"ironic": self.lab.ironic_origin}

    def status_sources(self) -> list[tuple[str, Callable[[], list[ServiceStatus]]]]:
        of_parts = [(part.source_of_statuses, partial(_statuses_of, part)) for part in self.others]
        return [*of_parts, (SUPERVISOR, self.services.statuses)]

    def restarts(self) -> dict[str, Restart]:
        of_parts = {name: restart for part in self.others for name, restart in part.restarts().items()}
        return of_parts | restarts_of(self.services)

    def logs(self) -> dict[str, Log]:
        files = {path.stem: path for path in sorted(self.layout.logs.glob("*.log"))}
        consoles = {node.name: self.platform.console_log(node) for node in self.lab.nodes}
        files |= {name: log for name, log in consoles.items() if log and os.access(log, os.R_OK)}
        return {**files, **{name: log for part in self.others for name, log in part.logs().items()}}

    def _supervisor(self) -> Work:
        if any(part.has_processes() for part in self.others):
            yield from ensure_supervisor(self.context, self.services, "the lab's supervisor")
