from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import print_json, say

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("list")
@options.lab_options
@options.json_option
def command(target: "Target", as_json: bool) -> None:
    """Show all of your labs."""
    from devenv.cli.tables import show, table
    from devenv.phases import status

    labs = status.all_labs()
    if as_json:
        print_json({"schema": status.SCHEMA, "labs": labs})
    elif labs:
        show(table(("LAB", "CLUSTER", "NODES", "STATE", "FOLDER"), [list(lab.values()) for lab in labs]))
    else:
        say("You have no labs. `devenv up` makes one.")
