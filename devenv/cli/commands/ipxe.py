import click

from devenv.cli import options


@click.group("ipxe")
def command() -> None:
    """Build iPXE firmware from source."""


@command.command()
@options.lab_options
def build(target: "options.Target") -> None:
    """Build it into the cache, and print the folder. A lab with BUILD_IPXE=true serves it."""
    from devenv.workflows import ipxe

    click.echo(ipxe.build(target))
