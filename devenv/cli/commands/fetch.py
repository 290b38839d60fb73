from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("fetch")
@options.shape_options
@click.option("--update", is_flag=True, help="Let the lab move on to what its branches and tags name now.")
def command(target: "Target", update: bool) -> None:
    """Fill the cache, so that `up` needs no network. It takes no root, and installs no packages."""
    from devenv.cli.output import warn
    from devenv.cli.progress import progress
    from devenv.engine.ledger import locked
    from devenv.phases.controllers.fetching import Fetch

    with locked(target.state_folder):
        fetch = Fetch(target, update=update)
        warn(fetch.notices)
        with progress() as listener:
            fetch.run(listener)
