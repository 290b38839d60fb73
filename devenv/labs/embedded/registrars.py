"""Who drives an embedded lab's hosts: the controllers, as processes, or devenv itself."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from devenv.engine import scope
from devenv.engine.steps import Confirm, Step, Work
from devenv.errors import DevenvError
from devenv.model.controllers import BMO, BY_CHOICE, Controller, named
from devenv.phases.controllers import expansion, versions
from devenv.phases.controllers.operated import OperatedHosts
from devenv.phases.direct import DirectEnrolment
from devenv.phases.embedded.controllers import reach, removal
from devenv.phases.embedded.controllers.process import Process
from devenv.phases.embedded.controllers.unused import unused_settings
from devenv.phases.embedded.site import EmbeddedSite
from devenv.phases.prepare import SLOW_NETWORK_SECONDS
from devenv.phases.site import Check, Management

WHY_NONE = "why no controllers"  # A fact in the ledger.
LOG_BYTES = 512 * 1024


def choose_management(site: EmbeddedSite) -> Management:
    choice = site.settings.devenv_controllers
    if choice == "none":
        return NoControllers(site)
    processes = Processes(site, BY_CHOICE[choice])
    if choice == "auto" and (reason := _why_go_without(site, processes.processes)):
        return NoControllers(site, reason)
    return processes


def _why_go_without(site: EmbeddedSite, processes: list[Process]) -> str:
    had_controllers = site.ledger.fact(versions.FACT) is not None
    if had_controllers or any(one.source.is_configured for one in processes):
        return ""
    if not site.online:
        return str(site.ledger.fact(WHY_NONE, ""))
    if not (missing := reach.out_of_reach(processes)):
        return ""
    return (
        f"the lab has no controllers, because the published ones are out of reach ({', '.join(missing)}). "
        "Run `devenv fetch` where there is a network, name mirrors (CONTAINER_REGISTRY, DEVENV_CAPI_REGISTRY, "
        "DEVENV_RELEASES_URL), or bring your own (BMO_RUN_LOCAL, BMO_BINARY); see docs/controllers.md"
    )


def _choice_step(site: EmbeddedSite, reason: str) -> Step:
    """Commands that may not use the network learn from the ledger how `auto` came out."""

    def work() -> Work:
        yield Confirm(partial(site.ledger.record, **{WHY_NONE: reason or None}))

    return Step("controller-choice", "configure", work)


class NoControllers(DirectEnrolment):
    def __init__(self, site: EmbeddedSite, reason: str = "") -> None:
        super().__init__(site, reason)
        self._removal = removal.Removal(site, ())
        self._choice = _choice_step(site, reason)

    def refuse(self) -> None:
        super().refuse()
        self._removal.refuse()

    def steps(self) -> Iterator[Step]:
        if self._reason:
            yield self._choice
        yield from self._removal.steps()
        yield from (replace(step, needs=(*step.needs, removal.STEP)) for step in super().steps())

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        yield from unused_settings(self._site, [])


class Processes(OperatedHosts):
    _site: EmbeddedSite

    def __init__(self, site: EmbeddedSite, controllers: tuple[Controller, ...]) -> None:
        super().__init__(site)
        self.processes = [Process(site, controller) for controller in controllers]
        self._controllers = controllers
        self._removal = removal.Removal(site, controllers)

    def refuse(self) -> None:
        expansion.clusterctl_variables(self._site.settings)
        for process in self.processes:
            process.refuse()
        self._removal.refuse()
        super().refuse()

    def steps(self) -> Iterator[Step]:
        yield _choice_step(self._site, "")
        yield Step("clones", "prepare", self._clones, timeout=SLOW_NETWORK_SECONDS)
        yield from self._removal.steps()
        yield from (step for process in self.processes for step in process.steps())
        yield from super().steps()

    def checks(self) -> Iterator[Check]:
        yield from (
            Check(f"{process.name} is ready, and so are its webhooks", process.is_ready) for process in self.processes
        )
        yield from super().checks()

    def warnings(self) -> Iterator[str]:
        each = scope.in_parallel(lambda process: list(process.warnings()), self.processes)  # They ask git.
        yield from dict.fromkeys(warning for warnings in each for warning in warnings)
        yield from unused_settings(self._site, [process.source for process in self.processes])

    def controllers(self) -> list[dict[str, Any]]:
        return [process.status() for process in self.processes]

    def operator_log(self) -> str:
        with self._site.services.log(BMO.name).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
            return log.read().decode(errors="replace")

    def operator_runs(self) -> bool:
        return self._site.services.is_running(BMO.name)

    def reload(self, name: str, *, stop: bool = False) -> list[Step]:
        process = self._anew(name)
        if not process.was_started or not self._site.sandbox.running:
            raise DevenvError(
                f"{process.name} has not been started in lab {self._site.lab.name}", hint="Run `devenv up`."
            )
        if stop:
            return list(process.steps_to_stop())
        process.refuse()
        return list(process.steps())

    def revision(self, name: str) -> str:
        return self._anew(name).revision()

    def _anew(self, name: str) -> Process:
        """One that has not yet looked at its checkout."""
        return Process(self._site, named(name, self._controllers), is_reload=True)

    def _clones(self) -> Work:
        for process in self.processes:
            yield from process.source.cloned()
