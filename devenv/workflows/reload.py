"""`reload`: one controller, rebuilt and restarted."""

from typing import NoReturn

from devenv.engine import scope
from devenv.errors import DevenvError, InterruptError
from devenv.workflows import load, running
from devenv.workflows.convergence import all_steps
from devenv.workflows.target import Target

SECONDS_BETWEEN_LOOKS = 0.3


def reload(target: Target, component: str, *, stop: bool = False) -> None:
    with running.changing(target):
        assembly = load.existing(target, online=True)
        running.run(target, assembly.lab, assembly.registrar.reload(component, all_steps(assembly), stop=stop))


def watch(target: Target, component: str) -> NoReturn:
    """Reload now, and after every edit. A build that fails is reported, and the watch goes on."""
    registrar, loaded = load.existing(target).registrar, None
    while True:
        if (revision := registrar.revision(component)) != loaded:
            loaded = revision
            try:
                reload(target, component)
            except InterruptError:
                raise
            except DevenvError as error:
                target.reporter.say(f"error: {error.message}\n{error.hint}".strip())
            target.reporter.say(f"Watching {component} for changes. Ctrl-C ends this.")
        scope.checkpoint(SECONDS_BETWEEN_LOOKS)
