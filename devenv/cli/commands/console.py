import os
import sys

import click

from devenv.cli import options


@click.command("console")
@options.lab_options
@click.argument("node")
def command(target: "options.Target", node: str) -> None:
    """Attach to a node's serial console; Ctrl-] leaves it. In a pipe, print what it has shown."""
    from devenv.workflows import console

    if sys.stdin.isatty() and sys.stdout.isatty() and (argv := console.attach_command(target, node)):
        os.execvp(argv[0], argv)
    click.echo(console.output(target, node), nl=False)
