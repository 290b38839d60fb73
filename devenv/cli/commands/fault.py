import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from devenv.cli import options, output
from devenv.fake.kinds import FaultKind

if TYPE_CHECKING:
    from devenv.fake.faults import Fault
    from devenv.phases.fake import SimulatedNodes
    from devenv.phases.target import Target

KINDS = click.Choice([kind.value for kind in FaultKind])
SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,5})([smh]?)", text)):
        raise click.BadParameter(f"{text!r} is not a duration, such as 30s, 5m or 1h")
    return int(match[1]) * SECONDS_IN[match[2]]


@click.group("fault")
def command() -> None:
    """Make a fake node's hardware fail, and mend it."""


@command.command(epilog=f"Kinds: {', '.join(FaultKind)}.")
@options.lab_options
@click.argument("node")
@click.argument("kind", type=KINDS, metavar="KIND")
@click.option("--for", "seconds", metavar="TIME", callback=_seconds, help="End it after this long, as 30s or 5m.")
@click.option("--times", metavar="N", type=click.IntRange(1), help="End it once it has struck this often.")
def add(target: "Target", node: str, kind: str, seconds: int | None, times: int | None) -> None:
    """Give a node a fault, which lasts until it is cleared unless an option ends it."""
    nodes = _simulated_nodes(target)
    fault = nodes.control.add_fault(nodes.lab.node(node).name, FaultKind(kind), seconds=seconds, times=times)
    output.say(f"{fault.node} has {fault.kind}, which ends {_end_of(fault)}.")


@command.command("list")
@options.lab_options
@options.json_option
def list_faults(target: "Target", as_json: bool) -> None:
    """Show the faults that are in force."""
    faults = _simulated_nodes(target).control.faults()
    if as_json:
        output.print_json(_document(faults))
    elif faults:
        from devenv.cli import tables

        tables.show(tables.table(("NODE", "FAULT", "ENDS"), [(one.node, one.kind, _end_of(one)) for one in faults]))
    else:
        output.say("No faults.")


@command.command()
@options.lab_options
@click.argument("node", required=False)
@click.argument("kind", type=KINDS, metavar="[KIND]", required=False)
def clear(target: "Target", node: str | None, kind: str | None) -> None:
    """End every fault, or those of one node, or one of them."""
    nodes = _simulated_nodes(target)
    name = None if node is None else nodes.lab.node(node).name
    cleared = nodes.control.clear_faults(name, FaultKind(kind) if kind else None)
    output.say("\n".join(f"Cleared {fault.kind} on {fault.node}." for fault in cleared) or "No such faults.")


def _simulated_nodes(target: "Target") -> "SimulatedNodes":
    from devenv.errors import UsageError
    from devenv.phases import sites
    from devenv.phases.fake import SimulatedNodes

    platform = sites.existing_site(target).platform
    if not isinstance(platform, SimulatedNodes):
        raise UsageError(
            f"the nodes of lab {target.lab} are not fake, so they take no faults",
            hint="Make a lab with `devenv up --platform fake`.",
        )
    return platform


def _end_of(fault: "Fault") -> str:
    ends = []
    if fault.seconds_left is not None:
        ends.append(f"in {math.ceil(fault.seconds_left)} s")
    if fault.times is not None:
        ends.append("after 1 strike" if fault.times == 1 else f"after {fault.times} strikes")
    return " or ".join(ends) or "when cleared"


def _document(faults: Sequence["Fault"]) -> dict[str, object]:
    entries = [
        {"node": fault.node, "kind": fault.kind, "seconds_left": fault.seconds_left, "times_left": fault.times}
        for fault in faults
    ]
    return {"schema": 1, "faults": entries}
