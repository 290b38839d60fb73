"""The `devenv` command."""

import importlib
import os
import signal
import sys
from typing import Any

import click

from devenv.errors import DevenvError, InterruptError

COMMANDS = os.path.join(os.path.dirname(__file__), "commands")  # noqa: PTH118, PTH120 (pathlib is slow to import)


class Devenv(click.Group):
    """Its commands are the modules of devenv.cli.commands, each with a `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(COMMANDS)  # noqa: PTH208
        return sorted(name.removesuffix(".py") for name in files if name.endswith(".py") and name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"devenv.cli.commands.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        for stop in signal.SIGINT, signal.SIGTERM:  # A script's background job starts with SIGINT ignored.
            signal.signal(stop, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            if ctx.meta.get("debug"):
                import traceback

                traceback.print_exc()
            sys.exit(_report(_explained(error)))


def _explained(error: BaseException) -> DevenvError:
    match error:
        case DevenvError():
            return error
        case KeyboardInterrupt():
            return InterruptError()
        case OSError():
            return DevenvError(str(error))
        case _:
            return DevenvError(
                f"unexpected {error!r}", hint="This is a bug in devenv. --debug shows where it happened."
            )


def _report(error: DevenvError) -> int:
    heading = f"error in step {error.step}:" if error.step else "error:"
    click.echo(f"{click.style(heading, fg='red', bold=True)} {error.message}", err=True)
    if error.hint:
        click.echo(error.hint, err=True)
    return error.exit_status


@click.group(cls=Devenv, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="metal3-devenv", prog_name="devenv")
def main() -> None:
    """Build a Metal3 bare-metal lab with `devenv up`, and remove it with `devenv down`."""
