"""`reload`: one controller rebuilt and restarted, or Ironic restarted on the code of its checkout."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import NoReturn

from devenv.core import Assembly, facts
from devenv.engine import NotYetError, Step, scope
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.workflows import load, running
from devenv.workflows.convergence import all_steps
from devenv.workflows.target import Target

IRONIC = "ironic"
SECONDS_BETWEEN_LOOKS = 0.3
# `provision` has the lock while it applies its objects, and not while it waits.
SECONDS_FOR_THE_LOCK = 60
SECONDS_BEFORE_ANOTHER_TRY = 3


def reload(target: Target, component: str, *, stop: bool = False, patience: float = SECONDS_FOR_THE_LOCK) -> None:
    with running.changing(target, patience=patience), _with_new_arguments(target, component):
        assembly = load.existing(target, online=True)
        running.run(target, assembly.lab, _steps(assembly, component, stop=stop))


def watch(target: Target, component: str) -> NoReturn:
    """Reload now, and after every edit. A build that fails is reported, and the watch goes on."""
    assembly = load.stored(target) or load.existing(target)
    is_ironic = component.lower() == IRONIC
    revision = assembly.provider.ironic_revision if is_ironic else partial(assembly.registrar.revision, component)
    with _noticing(revision) as edited:
        while True:
            while not edited.is_set():
                scope.checkpoint(SECONDS_BETWEEN_LOOKS / 3)
            edited.clear()
            try:
                reload(target, component, patience=math.inf)
            except InterruptError:
                raise
            except DevenvError as error:
                target.reporter.say(f"error: {error.message}\n{error.hint}".strip())
                if isinstance(error, NotYetError):  # A service was away, and the edit is not to blame.
                    scope.checkpoint(SECONDS_BEFORE_ANOTHER_TRY)
                    edited.set()
            if not edited.is_set():
                target.reporter.say(f"Watching {component} for changes. Ctrl-C ends this.")


@contextlib.contextmanager
def _noticing(revision: Callable[[], str]) -> Iterator[threading.Event]:
    """An event that is set at first, and by every edit: also by one that is made, or made and undone, in a build."""
    edited, over, first = threading.Event(), threading.Event(), revision()

    def look(seen: str) -> None:
        while not over.wait(SECONDS_BETWEEN_LOOKS):
            with contextlib.suppress(DevenvError, OSError):  # git may be rewriting the checkout just now.
                if (now := revision()) != seen:
                    seen = now
                    edited.set()

    edited.set()
    threading.Thread(target=look, args=[first], daemon=True).start()
    try:
        yield edited
    finally:
        over.set()


def _steps(assembly: Assembly, component: str, *, stop: bool) -> list[Step]:
    if component.lower() != IRONIC:
        return assembly.registrar.reload(component, all_steps(assembly), stop=stop)
    if stop:
        raise UsageError("--stop is for controllers, and Ironic cannot run outside the lab")
    return assembly.provider.reload_ironic(all_steps(assembly))


@contextlib.contextmanager
def _with_new_arguments(target: Target, component: str) -> Iterator[None]:
    """The controller's *_ARGS, if the caller gives it now, becomes the lab's. It does not outlast a failure."""
    name, ledger = f"{component.upper()}_ARGS", facts.read_ledger(target.state_folder)
    before = ledger.get(facts.SETTINGS)
    if not (before and (given := load.given(target, name)).items() - before.items()):
        yield
        return
    ledger.set(facts.SETTINGS, before | given)
    try:
        yield
    except BaseException:
        facts.read_ledger(target.state_folder).set(facts.SETTINGS, before)
        raise
