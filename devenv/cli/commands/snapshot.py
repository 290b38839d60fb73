"""The commands that save a lab's state, and return to it."""

from typing import TYPE_CHECKING

import click

from devenv.cli import options, output

if TYPE_CHECKING:
    from devenv.documents import Status


@click.group()
def snapshot() -> None:
    """Save the whole state of an embedded lab, and return to it in seconds."""


@snapshot.command()
@click.argument("name")
@options.lab_options
@click.option("--replace", is_flag=True, help="Replace a snapshot of the same name.")
def save(target: "options.Target", name: str, replace: bool) -> None:
    """Save the lab as it is now. It pauses for a moment, and runs on."""
    from devenv.workflows.snapshot import save

    save(target, name, replace=replace)


@snapshot.command()
@click.argument("name")
@options.lab_options
@options.json_option
def restore(target: "options.Target", name: str, as_json: bool) -> None:
    """Return to a snapshot. Ironic and the controllers keep the code that they run now."""
    from devenv.workflows.restore import restore

    _show(restore(target, name), as_json)


@snapshot.command("list")
@options.lab_options
@options.json_option
def list_snapshots(target: "options.Target", as_json: bool) -> None:
    """Show the lab's snapshots, oldest first."""
    from rich.filesize import decimal

    from devenv.cli import tables
    from devenv.workflows.snapshot import listing

    document = listing(target)
    if as_json:
        output.print_json(document)
    elif rows := [
        (one["name"], one["saved_at"] or "unreadable", one["nodes"], decimal(one["bytes"]), decimal(one["own_bytes"]))
        for one in document["snapshots"]
    ]:
        tables.show(tables.table(("NAME", "SAVED", "NODES", "SIZE", "NOT SHARED"), rows))
    else:
        output.say(f"Lab {target.lab} has no snapshots.")


@snapshot.command()
@click.argument("name")
@options.lab_options
def delete(target: "options.Target", name: str) -> None:
    """Delete a snapshot."""
    from devenv.workflows.snapshot import delete

    delete(target, name)


@snapshot.command()
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False))
@options.lab_options
def export(target: "options.Target", name: str, file: str) -> None:
    """Write a snapshot to FILE, for `devenv up --from FILE`. The file holds the lab's secrets."""
    from pathlib import Path

    from devenv.workflows.snapshot import export

    export(target, name, Path(file))


@click.command()
@options.lab_options
@options.json_option
def reset(target: "options.Target", as_json: bool) -> None:
    """Return to the lab as `up` made it. All that has been done in it since is lost."""
    from devenv.workflows.restore import reset

    _show(reset(target), as_json)


def _show(status: "Status", as_json: bool) -> None:
    if as_json:
        output.print_json(status)
    else:
        output.say("")
        output.print_status(status)


COMMANDS = snapshot, reset
