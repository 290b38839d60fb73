"""The commands that follow hosts, and change nothing."""

import contextlib
import time
from typing import TYPE_CHECKING

import click

from devenv.cli import options, output

if TYPE_CHECKING:
    from devenv.documents import Trace

COLOURS = {"error": "red", "warning": "yellow"}
SOURCE_WIDTH = 7


@click.command()
@options.lab_options
@click.argument("names", metavar="NODE...", nargs=-1, required=True)
@click.option("--for", "state", metavar="STATE", required=True, help="Such as available, provisioned or failed.")
@click.option("--timeout", type=options.Duration(least=0), default="10m", show_default=True, help="Give up after this.")
@options.json_option
def wait(target: "options.Target", names: tuple[str, ...], state: str, timeout: int, as_json: bool) -> None:
    """Wait until hosts have reached a state. A host that fails ends the wait at once."""
    from devenv.workflows.wait import wait

    document = wait(target, names, state, timeout=timeout)
    if as_json:
        output.print_json(document)
    else:
        click.echo("\n".join("{name} is {state}.".format_map(node) for node in document["nodes"]))


@click.command()
@options.lab_options
@click.argument("node")
@options.follow_option
@options.since_option
@click.option("--all", "everything", is_flag=True, help="Keep the routine lines, and those that a controller repeats.")
@options.json_option
def trace(
    target: "options.Target", node: str, follow: bool, since: int | None, everything: bool, as_json: bool
) -> None:
    """Tell one host's story, from its BMC up to its Machine."""
    from devenv.workflows import trace

    show = output.print_json if as_json else _Printer()
    if not follow:
        show(trace.trace(target, node, since=since, everything=everything))
        return
    with contextlib.suppress(KeyboardInterrupt):
        for news in trace.follow(target, node, since=since, everything=everything):
            show(news)


class _Printer:
    """The date gets a line of its own, and only when it is not that of the line before, or today's."""

    def __init__(self) -> None:
        self._day = time.strftime("%Y-%m-%d")

    def __call__(self, trace: "Trace") -> None:
        for entry in trace["entries"]:
            day, clock = entry["time"][:10], entry["time"][11:23]
            if day != self._day:
                click.secho(f"-- {day} --", bold=True)
                self._day = day
            head = f"{clock} {entry['source']:<{SOURCE_WIDTH}} "
            text = output.hanging(" ".join(entry["text"].split()), len(head))
            click.echo(click.style(head, dim=True) + click.style(text, fg=COLOURS.get(entry["level"])))


COMMANDS = wait, trace
