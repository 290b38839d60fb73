"""Machines by hand: python -m tests.support.rig --help"""

import json
import os
import sys
from pathlib import Path

import click

from devenv.errors import DevenvError
from tests.support.rig.fixtures import controller_image
from tests.support.rig.machine import ENGINES, Machine

name_argument = click.argument("machine", metavar="NAME", type=Machine)


@click.group()
def rig():
    """Throw-away machines for host labs."""


@rig.command()
@name_argument
@click.option("--engine", type=click.Choice(ENGINES), default="docker")
@click.option("--lab/--no-lab", default=True, help="With libvirtd and all the fixtures.")
def start(machine, engine, lab):
    """Start a machine, and print the folder of its daemons' logs."""
    click.echo(machine.start(engine, lab=lab).state / "logs")


@rig.command("exec", context_settings={"allow_interspersed_args": False})
@name_argument
@click.argument("command", nargs=-1)
def execute(machine, command):
    """Run [VARIABLE=value]... COMMAND in a machine, or a shell."""
    argv = machine.command(command[1:] if command[:1] == ("--",) else command or ["bash"])
    os.execve(argv[0], argv, machine.environment)


@rig.command()
@name_argument
@click.argument("image")
@click.argument("binary", type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@click.option("--entrypoint", default="/manager", help="Where the binary lies in the image.")
def publish(machine, image, binary, entrypoint):
    """Publish a static binary as a controller's image."""
    click.echo(machine.publish(image, controller_image(binary, entrypoint)))


@rig.command()
@name_argument
def snapshot(machine):
    """Print a machine's links, rules, containers and libvirt objects."""
    click.echo(json.dumps(machine.snapshot(), indent=2))


@rig.command()
@name_argument
def stop(machine):
    """End a machine and remove all that it held."""
    machine.stop()


if __name__ == "__main__":
    try:
        rig()
    except DevenvError as error:
        sys.exit(f"{error.message}\n{error.hint}".strip())
