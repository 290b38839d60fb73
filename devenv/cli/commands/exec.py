import os

import click

from devenv.cli import options
from devenv.errors import DevenvError


@click.command("exec", context_settings={"allow_interspersed_args": False})
@options.lab_options
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True)
def command(target: "options.Target", argv: tuple[str, ...]) -> None:
    """Run a command inside the lab, with kubectl on its PATH."""
    from devenv.workflows import env

    arguments, variables = env.command(target, argv)
    try:
        os.execvpe(arguments[0], list(arguments), variables)
    except OSError as error:
        raise DevenvError(f"cannot run {arguments[0]}: {error.strerror}") from error
