"""`fetch`: the steps of the prepare phase that fill the cache."""

from dataclasses import replace

from devenv.engine import events, runner
from devenv.phases import sites
from devenv.phases.controllers import versions
from devenv.phases.converge import Convergence
from devenv.phases.target import Target


class Fetch:
    def __init__(self, target: Target, *, update: bool) -> None:
        convergence = Convergence.open(target, until="prepare", online=True)
        if convergence.site.settings.devenv_controllers == "auto":  # To go without would leave the cache unfilled.
            target = replace(target, flags={**target.flags, "DEVENV_CONTROLLERS": "all"})
            convergence = Convergence.open(target, until="prepare", online=True)
        self.notices = convergence.notices
        self._site = convergence.site
        self._update = update

    def run(self, listener: events.Listener) -> None:
        site = self._site
        sites.require_buildable(site)
        if self._update and site.ledger.fact(versions.FACT):
            site.ledger.record(**{versions.FACT: {}})
        runner.run([step for part in site.parts for step in part.steps() if step.phase == "prepare"], listener)
