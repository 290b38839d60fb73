"""The `devenv` command."""

import signal
import sys
from typing import Any

import click

from devenv.cli.commands import cache, fault, inspection, lifecycle, workload
from devenv.errors import DevenvError, InterruptError


class Devenv(click.Group):
    """Turns every failure into a message and an exit status."""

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


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script, for `eval "$(devenv completion bash)"`."""
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(main, {}, "devenv", "_DEVENV_COMPLETE").source())


for _command in *lifecycle.COMMANDS, *inspection.COMMANDS, *workload.COMMANDS, fault.fault, cache.cache:
    main.add_command(_command)
