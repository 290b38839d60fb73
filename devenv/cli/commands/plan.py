import click

from devenv.cli import options
from devenv.cli.output import print_json


@click.command("plan")
@options.shape_options
@options.until_option
@options.recreate_option
@options.json_option
def command(target: "options.Target", until: str, recreate: bool, as_json: bool) -> None:
    """Show what `up` would change, and change nothing."""
    from devenv.workflows.plan import plan

    document = plan(target, until=until, recreate=recreate)
    if as_json:
        print_json(document)
    else:
        lines = ["{step:<20} {action:<7} {resource}".format_map(change) for change in document["changes"]]
        click.echo("\n".join(lines) or "Nothing to change.")
