from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.group("ipxe")
def command() -> None:
    """Build iPXE firmware from source."""


@command.command()
@options.lab_options
def build(target: "Target") -> None:
    """Build it into the cache, and print the folder. A lab with BUILD_IPXE=true serves it."""
    from dataclasses import replace

    from devenv.cli.output import warn
    from devenv.cli.progress import progress
    from devenv.engine import runner
    from devenv.engine.ledger import locked
    from devenv.phases.converge import Convergence

    with locked(target.state_folder):
        ipxe = Convergence.open(replace(target, flags={"BUILD_IPXE": "true"}), online=True).site.ipxe
        ipxe.refuse()
        ipxe.refuse_without_a_lab()
        warn(ipxe.notices())
        with progress() as listener:
            runner.run(list(ipxe.steps()), listener)
    click.echo(ipxe.artifact.path)
