from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("up")
@options.shape_options
@options.until_option
@options.recreate_option
@options.yes_option
@options.json_option
@click.option("--timeline", type=click.Path(dir_okay=False), help="Draw the steps over time in this SVG file.")
def command(target: "Target", until: str, recreate: bool, yes: bool, as_json: bool, timeline: str | None) -> None:
    """Build the lab, or whatever of it is missing, until every host is available."""
    from devenv.cli.converging import converge

    converge(target, until=until, recreate=recreate, yes=yes, as_json=as_json, drawing=timeline)
