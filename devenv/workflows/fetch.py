"""`fetch`: the steps of the prepare phase that fill the cache."""

from dataclasses import replace

from devenv.core import Steps, facts
from devenv.engine import graph
from devenv.workflows import clients, load, preflight, running
from devenv.workflows.convergence import Convergence, all_steps
from devenv.workflows.target import Target


def fetch(target: Target, *, update: bool = False) -> None:
    with running.changing(target):
        # `auto` might go without the controllers, and so leave the cache unfilled.
        if load.wanted(target)[0].settings.devenv_controllers == "auto":
            target = replace(target, flags={**target.flags, "DEVENV_CONTROLLERS": "all"})
        assembly, resolved = load.wanted(target, online=True, update=update)
        target.reporter.warn(Convergence(assembly, resolved).notices)
        preflight.require_buildable(assembly.lab)
        if update:
            assembly.ledger.forget(facts.VERSIONS)
        steps = graph.part_of(all_steps(assembly), lambda step: step.phase == "prepare" and step.name != Steps.PACKAGES)
        running.run(target, assembly.lab, [*steps, clients.fetching(assembly.lab)], logged=False)
        if update and assembly.ledger.has(facts.SETTINGS):  # A new lab takes it from the cache.
            assembly.ledger.set(facts.NEXT_TRAIN, dict(assembly.settings.pins))
