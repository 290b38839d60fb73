from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import say, warn

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("render")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@options.shape_options
def command(target: "Target", folder: str) -> None:
    """Write the lab's inventory, manifests and configuration files to DIR."""
    from pathlib import Path

    from devenv.phases.converge import Convergence

    convergence = Convergence.open(target)
    warn(convergence.notices)
    files = list(convergence.files(Path(folder)))
    for file in files:
        file.write()
    say(f"Wrote {len(files)} files to {folder}.")
