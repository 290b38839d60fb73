"""`fetch`: the steps of the prepare phase that fill the cache."""

from dataclasses import replace

from devenv.backends import machine, packages
from devenv.components import prepare
from devenv.core import facts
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
        machine.require_x86_64()
        if update:
            assembly.ledger.forget(facts.VERSIONS)
        # Of the system's packages it takes only those with which the cache's libvirt-python is compiled.
        if missing := packages.missing_packages({"bindings"}.intersection(prepare.sections_of(assembly))):
            preflight.get_root_to_install(assembly, missing)
        steps = graph.part_of(all_steps(assembly, missing), lambda step: step.phase == "prepare")
        running.run(target, assembly.lab, [*steps, clients.fetching(assembly.lab)], logged=False)
        if update and assembly.ledger.has(facts.SETTINGS):  # A new lab takes it from the cache.
            assembly.ledger.set(facts.NEXT_TRAIN, dict(assembly.settings.pins))
