from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("configure")
@options.shape_options
@options.recreate_option
@options.json_option
def command(target: "Target", recreate: bool, as_json: bool) -> None:
    """Prepare, then make the networks, nodes and BMCs."""
    from devenv.cli.converging import converge

    converge(target, until="configure", recreate=recreate, as_json=as_json)
