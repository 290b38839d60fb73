"""The `devenv` command."""

import atexit
import gc
import sys
from typing import Any

import click

from devenv.cli import interrupts, output
from devenv.cli.commands import cache, e2e, fault, hosts, inspection, lifecycle, snapshot, workload
from devenv.cli.groups import ByPurpose
from devenv.errors import DevenvError, InterruptError

LEFT_TO_CLICK = click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError, SystemExit


class Devenv(ByPurpose):
    """Turns every failure into a message and an exit status."""

    _interrupts = interrupts.Interrupts()

    def main(self, *arguments: Any, **options: Any) -> Any:
        self._interrupts.take_over()
        _hurry()
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with self._interrupts.raised():
                return super().invoke(ctx)
        except BaseException as error:
            if isinstance(error, LEFT_TO_CLICK) and not self._interrupts.seen:
                raise
            if ctx.meta.get("debug"):
                import traceback

                traceback.print_exc()
            sys.exit(_report(_interruption(error, ctx) if self._interrupts.seen else _explained(error)))


def _hurry() -> None:
    """Most of a short command's time goes into imports, which make many objects and little garbage."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # httpx imports its own command line, with rich and pygments, unless that fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def _interruption(error: BaseException, ctx: click.Context) -> InterruptError:
    """Any error that follows an interrupt is its consequence."""
    interruption = error if isinstance(error, InterruptError) else InterruptError()
    interruption.hint = interruption.hint or interrupts.advice(ctx.invoked_subcommand, ctx.meta.get("lab"))
    return interruption


def _explained(error: BaseException) -> DevenvError:
    match error:
        case DevenvError():
            return error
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
        click.echo(output.aimed(error.hint), err=True)
    return error.exit_status


@click.group(cls=Devenv, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="metal3-devenv", prog_name="devenv")
def main() -> None:
    """Build a Metal3 bare-metal lab with `devenv up`, and remove it with `devenv down`."""


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script. Load it with `eval "$(devenv completion bash)"`."""
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(main, {}, "devenv", "_DEVENV_COMPLETE").source())


for _command in (
    *lifecycle.COMMANDS,
    *inspection.COMMANDS,
    *hosts.COMMANDS,
    *workload.COMMANDS,
    *snapshot.COMMANDS,
    fault.fault,
    e2e.e2e,
    cache.cache,
):
    main.add_command(_command)
