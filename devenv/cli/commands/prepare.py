from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("prepare")
@options.shape_options
@options.recreate_option
@options.json_option
def command(target: "Target", recreate: bool, as_json: bool) -> None:
    """Install missing packages, and fill the cache."""
    from devenv.cli.converging import converge

    converge(target, until="prepare", recreate=recreate, as_json=as_json)
