"""The controllers of an embedded lab, as processes that drive its hosts."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from devenv.backends import git
from devenv.backends.services import Services
from devenv.components.controllers import clusterctl, expansion
from devenv.components.enrollment.via_bmo import ViaBmo
from devenv.components.prepare import SLOW_NETWORK_SECONDS
from devenv.core import Check, Context, Probe, Steps, facts
from devenv.documents import ControllerStatus
from devenv.engine import A_DAY, Step, Together, Work, graph, scope
from devenv.errors import DevenvError
from devenv.labs.embedded.controllers import registry_probe
from devenv.labs.embedded.controllers.controller import EmbeddedController
from devenv.labs.embedded.controllers.objects import until_served
from devenv.labs.embedded.controllers.unused import unused_settings
from devenv.labs.embedded.no_controllers import choice_step
from devenv.model.controllers import BMO, named

LOG_BYTES = 512 * 1024


def why_go_without(context: Context, controllers: list[EmbeddedController]) -> str:
    """With `--controllers auto`, a lab that never had the controllers, and cannot get them now, goes without."""
    if context.settings.devenv_controllers != "auto" or context.ledger.get(facts.HAD_CONTROLLERS):
        return ""
    if any(controller.source.is_configured or controller.was_started for controller in controllers):
        return ""
    if not context.online:
        return context.ledger.get(facts.WHY_NO_CONTROLLERS)
    if not (missing := registry_probe.out_of_reach(controllers)):
        return ""
    return (
        f"the lab has no controllers, because the published ones are out of reach ({'; '.join(missing)}). "
        "Run `devenv fetch` where there is a network, name mirrors (CONTAINER_REGISTRY, DEVENV_CAPI_REGISTRY, "
        "DEVENV_RELEASES_URL), or bring your own (BMO_RUN_LOCAL, BMO_BINARY); see docs/controllers.md"
    )


@dataclass
class Processes(ViaBmo):
    services: Services
    members: list[EmbeddedController]

    def validate(self) -> None:
        expansion.clusterctl_variables(self.settings)
        for member in self.members:
            member.validate()
        super().validate()

    def packages(self) -> Iterator[str]:
        if self.lab.train.name == "main" or any(member.source.kind != "release" for member in self.members):
            yield "git"

    def steps_that_get_bmo(self) -> tuple[str, ...]:
        return "bmo-manifest", "bmo-program"

    def steps(self) -> Iterator[Step]:
        yield choice_step(self.ledger, "")
        yield Step(Steps.CLONES, "prepare", self._clones, (Steps.PACKAGES,), SLOW_NETWORK_SECONDS)
        yield from (step for member in self.members for step in member.steps())
        if providers := [f"{member.name}-objects" for member in self.members if member.controller.provider]:
            yield Step(Steps.INVENTORY, "launch", self._inventory, tuple(providers), A_DAY)
        yield from super().steps()

    def checks(self) -> Iterator[Check]:
        yield from (member.check() for member in self.members)
        yield from super().checks()

    def probes(self) -> Iterator[Probe]:
        return (member.probe() for member in self.members)

    def warnings(self) -> Iterator[str]:
        each = scope.in_parallel(lambda member: list(member.warnings()), self.members)  # They ask git.
        yield from dict.fromkeys(warning for warnings in each for warning in warnings)
        yield from unused_settings(self.context, [member.source for member in self.members])

    def controllers(self) -> list[ControllerStatus]:
        return [member.status() for member in self.members]

    def operator_log(self) -> str:
        with self.services.log(BMO.name).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
            return log.read().decode(errors="replace")

    def operator_runs(self) -> bool:
        return self.services.is_running(BMO.name)

    def reload(self, name: str, steps: Sequence[Step], *, stop: bool) -> list[Step]:
        member = self._anew(name)
        if not member.was_started or not self.services.sandbox.running:
            raise DevenvError(f"{member.name} has not been started in lab {self.lab.name}", hint="Run `devenv up`.")
        if not stop:
            member.validate()
        work = member.work_to_stop() if stop else {step.name: step.work for step in member.steps()}
        return [replace(step, work=work[step.name]) for step in graph.part_of(steps, lambda step: step.name in work)]

    def revision(self, name: str) -> str:
        return self._anew(name).revision()

    def _anew(self, name: str) -> EmbeddedController:
        """One that has not yet looked at its checkout."""
        controller = named(name, self.lab.controllers)
        member = next(member for member in self.members if member.controller is controller)
        return replace(member, checkouts=git.Checkout, is_reload=True)

    def _inventory(self) -> Work:
        kubernetes = self.kubernetes
        yield from kubernetes.ensure_applied([clusterctl.inventory_definition()])
        yield until_served(kubernetes, *clusterctl.INVENTORY)
        yield Together(kubernetes.ensure_applied(filter(None, (member.inventory_entry() for member in self.members))))

    def _clones(self) -> Work:
        for member in self.members:
            yield from member.source.ensure_cloned()
