"""The lab that the settings ask for, and the steps from what exists to that. `up`, `plan` and `fetch` share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from devenv import config
from devenv.backends import machine, privileged
from devenv.backends.packages import missing_packages
from devenv.components import folder, prepare
from devenv.components.enrollment import manifests
from devenv.config import catalog
from devenv.core import Assembly, Steps, facts
from devenv.engine import NotYetError, Step
from devenv.errors import DevenvError, UsageError
from devenv.workflows import preflight, verify

PHASES = ("prepare", "configure", "launch", "verify")


def all_steps(assembly: Assembly, missing: Sequence[str] = (), *, with_fkas: bool | None = None) -> list[Step]:
    """The lab's whole graph. `missing` are the system packages to install.

    Unless `with_fkas` decides, FKAS is among it when a restore has brought a cluster that no FKAS knows of.
    """

    def check_liveness() -> None:
        for check in assembly.platform.liveness_checks():
            try:
                check.probe()
            except NotYetError as error:
                raise DevenvError(f"no node can boot: {error.message}", hint="Run `devenv up` again.") from error

    steps = [
        prepare.packages_step(assembly, missing),
        folder.step(assembly.context),
        manifests.inventory_step(assembly.lab),
    ]
    steps += [step for part in assembly.parts for step in part.steps()]
    steps = [replace(step, watch=check_liveness) if step.name == Steps.HOSTS else step for step in steps]
    if assembly.ledger.get(facts.FKAS).get("instance") == "" if with_fkas is None else with_fkas:
        from devenv.workload.fkas_choice import fkas_of

        steps = fkas_of(assembly).among(steps)
    return [*steps, verify.step(assembly, tuple(step.name for step in steps))]


@dataclass(frozen=True)
class Convergence:
    assembly: Assembly
    resolved: config.Resolved
    until: str = PHASES[-1]

    def __post_init__(self) -> None:
        if self.until not in PHASES:
            raise UsageError(f"there is no phase named {self.until}", hint=f"The phases are {', '.join(PHASES)}.")

    @property
    def notices(self) -> list[str]:
        return [*self.resolved.notices, *(notice for part in self.assembly.parts for notice in part.notices())]

    @cached_property
    def missing_packages(self) -> list[str]:
        return missing_packages(prepare.sections_of(self.assembly))

    @property
    def remembered(self) -> dict[str, str]:
        """What the lab's next `up` is to know without being told again."""
        settings, saved = self.assembly.settings, self.resolved.saved
        flags = {name: saved[name] for name in settings.flagged if name in saved}
        return flags | {"BOOTSTRAP_CLUSTER": settings.bootstrap_cluster}

    def reaches(self, phase: str) -> bool:
        return PHASES.index(phase) <= PHASES.index(self.until)

    def steps(self) -> list[Step]:
        return [step for step in all_steps(self.assembly, self.missing_packages) if self.reaches(step.phase)]

    def validate(self) -> None:
        """Everything that can be known to go wrong is said before anything changes."""
        for part in self.assembly.parts:
            part.validate()

    def destructive_changes(self) -> list[str]:
        return [change for part in self.assembly.parts for change in part.destructive_changes()]

    def get_ready(self) -> None:
        """Check the host, and ask for sudo, while the terminal is still ours to ask on."""
        assembly, makes_a_lab = self.assembly, self.reaches("configure")
        machine.require_x86_64()
        if makes_a_lab:
            preflight.require_fit(assembly, boots_nodes=self.reaches("launch"))
        if self.missing_packages:
            preflight.get_root_to_install(assembly, self.missing_packages)
        elif makes_a_lab and assembly.provider.needs_root():
            privileged.start()

    def validate_records(self) -> None:
        """What can be known to go wrong without asking any service."""
        if facts.is_up(self.assembly.ledger):
            self._require_fixed_settings(config.restore(self.assembly.ledger.get(facts.SETTINGS), {}))
        folder.validate(self.assembly.context)

    def _require_fixed_settings(self, before: config.Settings) -> None:
        for name, setting in catalog.SETTINGS.items():
            if (labs := setting.declared.fixed_in) and labs.in_use(before):
                old, new = getattr(before, name.lower()), getattr(self.assembly.settings, name.lower())
                if old != new:
                    raise UsageError(
                        f"lab {before.devenv_lab} is up with {name}={old}, and cannot change to {new}",
                        hint="Run `devenv down` first, or use another --lab.",
                    )
