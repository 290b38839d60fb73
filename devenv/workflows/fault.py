"""`fault`: making a fake node's hardware fail, and mending it."""

from devenv.components.nodes.fake import SimulatedNodes
from devenv.documents import SCHEMA, FaultEntry, Faults
from devenv.errors import UsageError
from devenv.fake.faults import Fault
from devenv.fake.kinds import FaultKind
from devenv.workflows import load
from devenv.workflows.target import Target


def add(target: Target, node: str, kind: str, *, seconds: float | None = None, times: int | None = None) -> FaultEntry:
    nodes = _simulated_nodes(target)
    return _entry(nodes.control.add_fault(nodes.lab.node(node).name, _kind(kind), seconds=seconds, times=times))


def in_force(target: Target) -> Faults:
    return {"schema": SCHEMA, "faults": list(map(_entry, _simulated_nodes(target).control.faults()))}


def clear(target: Target, node: str | None = None, kind: str | None = None) -> list[FaultEntry]:
    nodes = _simulated_nodes(target)
    name = None if node is None else nodes.lab.node(node).name
    return list(map(_entry, nodes.control.clear_faults(name, _kind(kind) if kind else None)))


def _simulated_nodes(target: Target) -> SimulatedNodes:
    if not isinstance(platform := load.existing(target).platform, SimulatedNodes):
        raise UsageError(
            f"the nodes of lab {target.lab} are not fake, so they take no faults",
            hint="Make a lab with `devenv up --platform fake`.",
        )
    return platform


def _kind(name: str) -> FaultKind:
    if name not in list(FaultKind):
        raise UsageError(f"there is no fault named {name}", hint=f"The kinds are {', '.join(FaultKind)}.")
    return FaultKind(name)


def _entry(fault: Fault) -> FaultEntry:
    return {"node": fault.node, "kind": fault.kind.value, "seconds_left": fault.seconds_left, "times_left": fault.times}
