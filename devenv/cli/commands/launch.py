from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("launch")
@options.shape_options
@options.recreate_option
@options.yes_option
@options.json_option
def command(target: "Target", recreate: bool, yes: bool, as_json: bool) -> None:
    """Configure, then start Ironic and Kubernetes, and register the hosts."""
    from devenv.cli.converging import converge

    converge(target, until="launch", recreate=recreate, yes=yes, as_json=as_json)
