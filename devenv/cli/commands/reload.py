import contextlib

import click

from devenv.cli import options


@click.command("reload")
@options.lab_options
@click.argument("component")
@click.option("--watch", is_flag=True, help="Do so again on every save, until Ctrl-C.")
@click.option("--stop", is_flag=True, help="Stop it instead, and write what you need to run it yourself.")
def command(target: "options.Target", component: str, watch: bool, stop: bool) -> None:
    """Rebuild one controller from its checkout, and restart it."""
    from devenv.workflows import reload

    if watch and stop:
        raise click.UsageError("--watch and --stop exclude each other")
    if watch:
        with contextlib.suppress(KeyboardInterrupt):
            reload.watch(target, component)
    else:
        reload.reload(target, component, stop=stop)
