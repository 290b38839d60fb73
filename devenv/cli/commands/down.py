from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import say

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("down")
@options.lab_options
@click.option("--purge", is_flag=True, help="Also remove its certificates, credentials, logs and folder.")
def command(target: "Target", purge: bool) -> None:
    """Remove the lab, with its disks."""
    from devenv.cli.progress import progress
    from devenv.engine.ledger import locked
    from devenv.phases.teardown import Teardown

    with locked(target.state_folder):
        teardown = Teardown(target.state_folder, purge=purge)
        teardown.get_ready()
        with progress() as listener:
            teardown.run(listener)
    say(f"Lab {target.lab} is down.")
