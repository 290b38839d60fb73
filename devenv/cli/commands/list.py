import click

from devenv.cli import options
from devenv.cli.output import print_json, say


@click.command("list")
@options.lab_options
@options.json_option
def command(target: "options.Target", as_json: bool) -> None:
    """Show all of your labs."""
    from devenv.cli.tables import show, table
    from devenv.workflows.list_labs import list_labs

    document = list_labs(target.environ)
    if as_json:
        print_json(document)
    elif labs := document["labs"]:
        show(table(("LAB", "CLUSTER", "NODES", "STATE", "FOLDER"), [list(lab.values()) for lab in labs]))
    else:
        say("You have no labs. `devenv up` makes one.")
