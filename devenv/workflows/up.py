"""`up`, `plan` and `render`: one graph of steps, run, only observed, or asked for its files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from devenv import config
from devenv.backends import hypervisor, privileged
from devenv.backends.files import File
from devenv.backends.packages import missing_packages
from devenv.engine import events, runner, scope
from devenv.engine.ledger import Ledger
from devenv.engine.steps import Change, Step
from devenv.engine.waiting import NotYetError
from devenv.errors import DevenvError, UsageError
from devenv.phases import folder, manifests, prepare, sites, verify
from devenv.phases.doctor import fitness
from devenv.phases.proxies import adopt_proxies
from devenv.phases.site import Consent, Site
from devenv.phases.target import Target

PHASES = ("prepare", "configure", "launch", "verify")
FIXED_WHILE_UP = ("bootstrap_cluster", "nodes_platform", "working_dir", "use_irso")


@dataclass(frozen=True)
class Convergence:
    """The lab that the settings ask for, and the way from what exists to that."""

    site: Site
    resolved: config.Resolved
    until: str = PHASES[-1]

    @classmethod
    def open(cls, target: Target, *, until: str = PHASES[-1], online: bool = False) -> "Convergence":
        ledger = Ledger.read(target.state_folder)
        resolved = sites.resolve(target, ledger)
        site = sites.open_site(resolved.settings, ledger, online=online)
        adopt_proxies(site.lab)
        return cls(site, resolved, until)

    @property
    def notices(self) -> list[str]:
        return [*self.resolved.notices, *(notice for part in self.site.parts for notice in part.notices())]

    @cached_property
    def missing_packages(self) -> list[str]:
        return missing_packages(section for part in self.site.parts for section in part.packages())

    def steps(self) -> list[Step]:
        site = self.site
        steps = [prepare.packages_step(self.missing_packages), folder.step(site), manifests.inventory_step(site.lab)]
        steps += [step for part in site.parts for step in part.steps()]
        steps = [replace(step, watch=self._check_vital_signs) if step.name == "hosts" else step for step in steps]
        steps.append(verify.step(site, tuple(step.name for step in steps)))
        return [step for step in steps if PHASES.index(step.phase) <= PHASES.index(self.until)]

    def _check_vital_signs(self) -> None:
        for check in self.site.platform.vital_signs():
            try:
                check.probe()
            except NotYetError as error:
                raise DevenvError(f"no node can boot: {error.message}", hint="Run `devenv up` again.") from error

    def refuse_harm(self, *, recreate: bool) -> None:
        """Everything that can be known to go wrong is said before anything changes."""
        site = self.site
        site.may_destroy = recreate
        if sites.is_up(site.ledger) and (before := sites.stored_site(site.ledger)):
            for name in FIXED_WHILE_UP:
                if (old := getattr(before.settings, name)) != (new := getattr(site.settings, name)):
                    raise UsageError(
                        f"lab {site.lab.name} is up with {name.upper()}={old}, and cannot change to {new}",
                        hint="Run `devenv down` first, or use another --lab.",
                    )
        for part in site.parts:
            part.refuse()
        folder.refuse_foreign(site)
        if not recreate and (losses := self.losses()):
            raise UsageError(
                "\n  ".join(["these settings would destroy data:", *losses]),
                hint="Nothing was changed. Pass --recreate to go ahead.",
            )

    def losses(self) -> list[str]:
        return [loss for part in self.site.parts for loss in part.losses()]

    def require_consent(self, *, given: bool) -> None:
        if (missing := self._new_consents()) and not (given or self.site.settings.devenv_yes):
            lines = scope.in_parallel(lambda consent: consent.describe(), missing)
            raise UsageError(
                "\n  ".join(["this lab needs your agreement:", *lines]),
                hint="Nothing was changed. Pass --yes, or set DEVENV_YES=true, to go ahead.",
            )

    def _new_consents(self) -> list[Consent]:
        if self.until not in ("launch", "verify"):
            return []
        agreed = self.site.ledger.fact("agreed", [])
        return [consent for part in self.site.parts for consent in part.consents() if consent.key not in agreed]

    def get_ready(self) -> None:
        """Check the host, and ask for sudo, while the terminal is still ours to ask on."""
        if self.until != "prepare":
            fitness.require_fit(self.site, boots_nodes=self.until != "configure")
        sites.require_buildable(self.site)
        if self.site.lab.has_vms:
            hypervisor.bindings()
        if self.missing_packages or (self.until != "prepare" and self.site.needs_root()):
            privileged.helper.start(self.site.ledger.folder)

    def plan(self) -> Iterator[tuple[Step, Change]]:
        return runner.plan(self.steps())

    def run(self, listener: events.Listener) -> list[events.Finished]:
        steps = self.steps()
        if self.until == "prepare":
            return runner.run(steps, listener)
        settings, ledger, saved = self.site.settings, self.site.ledger, self.resolved.saved
        remembered = {name: saved[name] for name in settings.flagged if name in saved}
        ledger.record(settings=saved, remembered=remembered | {"BOOTSTRAP_CLUSTER": settings.bootstrap_cluster})
        if consents := self._new_consents():
            ledger.record(agreed=ledger.fact("agreed", []) + [consent.key for consent in consents])
        try:
            return runner.run(steps, listener)
        finally:
            ledger.record(services=[status.name for status in self.site.service_statuses()])

    def files(self, destination: Path) -> Iterator[File]:
        """The lab's files, moved from the working folder to `destination`."""
        site = self.site
        for file in (*manifests.files(site.lab), *(file for part in site.parts for file in part.files())):
            yield replace(file, path=destination / file.path.relative_to(site.layout.root))
