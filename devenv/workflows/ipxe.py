"""`ipxe build`: the firmware alone, without the rest of the lab."""

from dataclasses import replace
from pathlib import Path

from devenv.components.images.ipxe import IpxeBuild
from devenv.engine import graph
from devenv.workflows import load, running
from devenv.workflows.convergence import all_steps
from devenv.workflows.target import Target


def build(target: Target) -> Path:
    """The folder in the cache that holds the firmware."""
    with running.changing(target):
        flags = {**target.flags, "BUILD_IPXE": "true"}
        assembly, _ = load.wanted(replace(target, flags=flags), online=True)
        ipxe = next(part for part in assembly.parts if isinstance(part, IpxeBuild))
        ipxe.validate()
        ipxe.require_certificate()
        target.reporter.warn(ipxe.notices())
        names = {step.name for step in ipxe.steps()}
        steps = graph.part_of(all_steps(assembly), lambda step: step.name in names)
        running.run(target, assembly.lab, steps, logged=False)
    return ipxe.artifact.path
