from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import print_json, warn

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("env")
@options.shape_options
@options.json_option
def command(target: "Target", as_json: bool) -> None:
    """Print the lab's settings and credentials for `eval "$(devenv env)"`."""
    from devenv.config import shell_exports
    from devenv.engine.ledger import Ledger
    from devenv.phases import sites, status

    ledger = Ledger.read(target.state_folder)
    describes_the_running_lab = sites.is_up(ledger) and not (target.config_file or target.flags)
    site = sites.stored_site(ledger) if describes_the_running_lab else None
    if site is None:
        resolved = sites.resolve(target, ledger)
        warn(resolved.notices)
        site = sites.open_site(resolved.settings, ledger)
    if as_json:
        print_json(status.variables(site))
    else:
        click.echo(shell_exports(status.variables(site)), nl=False)
