import click

from devenv.cli import options
from devenv.cli.output import say


@click.command("render")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@options.shape_options
def command(target: "options.Target", folder: str) -> None:
    """Write the lab's inventory, manifests and configuration files to DIR."""
    from pathlib import Path

    from devenv.workflows.render import render

    say(f"Wrote {len(render(target, Path(folder)))} files to {folder}.")
