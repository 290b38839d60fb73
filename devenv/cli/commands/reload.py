from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target

SECONDS_BETWEEN_LOOKS = 0.3


@click.command("reload")
@options.lab_options
@click.argument("component")
@click.option("--watch", is_flag=True, help="Do so again on every save, until Ctrl-C.")
@click.option("--stop", is_flag=True, help="Stop it instead, and write what you need to run it yourself.")
def command(target: "Target", component: str, watch: bool, stop: bool) -> None:
    """Rebuild one controller from its checkout, and restart it."""
    if watch and stop:
        raise click.UsageError("--watch and --stop exclude each other")
    if watch:
        _watch(target, component)
    else:
        _reload(target, component, stop=stop)


def _reload(target: "Target", component: str, *, stop: bool = False) -> None:

    from devenv.cli.progress import progress
    from devenv.engine import runner
    from devenv.engine.ledger import locked
    from devenv.phases import sites
    from devenv.phases.proxies import adopt_proxies

    with locked(target.state_folder):
        site = sites.existing_site(target, online=True)
        adopt_proxies(site.lab)
        steps = site.management.reload(component, stop=stop)
        with progress(site.layout.log("devenv")) as listener:
            runner.run(steps, listener)


def _watch(target: "Target", component: str) -> None:
    from devenv.cli.output import say
    from devenv.engine import scope
    from devenv.errors import DevenvError, InterruptError
    from devenv.phases import sites

    management, loaded = sites.existing_site(target).management, None
    try:
        while True:
            if (revision := management.revision(component)) != loaded:
                loaded = revision
                try:
                    _reload(target, component)
                except InterruptError:
                    raise
                except DevenvError as error:
                    say(f"error: {error.message}\n{error.hint}".strip())
                say(f"Watching {component} for changes. Ctrl-C ends this.")
            scope.checkpoint(SECONDS_BETWEEN_LOOKS)
    except KeyboardInterrupt:
        return
