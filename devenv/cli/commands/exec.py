from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("exec", context_settings={"allow_interspersed_args": False})
@options.lab_options
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True)
def command(target: "Target", argv: tuple[str, ...]) -> None:
    """Run a command inside the lab, with kubectl on its PATH."""
    import os

    from devenv.phases import sites, status

    site = sites.existing_site(target)
    site.enter(argv, {**os.environ, **status.variables(site)})
