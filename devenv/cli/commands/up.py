from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("up")
@options.shape_options
@options.until_option
@options.recreate_option
@options.json_option
def command(target: "Target", until: str, recreate: bool, as_json: bool) -> None:
    """Build the lab, or whatever of it is missing, until every host is available."""
    from devenv.cli.converging import converge

    converge(target, until=until, recreate=recreate, as_json=as_json)
