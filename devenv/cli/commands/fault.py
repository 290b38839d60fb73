import math
from typing import TYPE_CHECKING

import click

from devenv.cli import options, output
from devenv.fake.kinds import FaultKind

if TYPE_CHECKING:
    from devenv.documents import FaultEntry

KINDS = click.Choice([kind.value for kind in FaultKind])


@click.group()
def fault() -> None:
    """Make a fake node's hardware fail, and mend it."""


@fault.command(epilog=f"Kinds: {', '.join(FaultKind)}.")
@options.lab_options
@click.argument("node")
@click.argument("kind", type=KINDS, metavar="KIND")
@click.option("--for", "seconds", type=options.Duration(), help="End it after this long, as 30s or 5m.")
@click.option("--times", metavar="N", type=click.IntRange(1), help="End it once it has struck this often.")
def add(target: "options.Target", node: str, kind: str, seconds: int | None, times: int | None) -> None:
    """Give a node a fault, which lasts until it is cleared unless an option ends it."""
    from devenv.workflows import fault as faults

    added = faults.add(target, node, kind, seconds=seconds, times=times)
    output.say(f"{added['node']} has {added['kind']}, which ends {_end_of(added)}.")


@fault.command("list")
@options.lab_options
@options.json_option
def list_faults(target: "options.Target", as_json: bool) -> None:
    """Show the faults that are in force."""
    from devenv.workflows import fault as faults

    document = faults.in_force(target)
    if as_json:
        output.print_json(document)
    elif rows := [(one["node"], one["kind"], _end_of(one)) for one in document["faults"]]:
        from devenv.cli import tables

        tables.show(tables.table(("NODE", "FAULT", "ENDS"), rows))
    else:
        output.say("No faults.")


@fault.command()
@options.lab_options
@click.argument("node", required=False)
@click.argument("kind", type=KINDS, metavar="[KIND]", required=False)
def clear(target: "options.Target", node: str | None, kind: str | None) -> None:
    """End every fault, or those of one node, or one of them."""
    from devenv.workflows import fault as faults

    cleared = faults.clear(target, node, kind)
    output.say("\n".join(f"Cleared {one['kind']} on {one['node']}." for one in cleared) or "No such faults.")


def _end_of(fault: "FaultEntry") -> str:
    ends = []
    if (seconds := fault["seconds_left"]) is not None:
        ends.append(f"in {math.ceil(seconds)} s")
    if (times := fault["times_left"]) is not None:
        ends.append("after 1 strike" if times == 1 else f"after {times} strikes")
    return " or ".join(ends) or "when cleared"
