"""Running steps on a lab: one workflow at a time, with its progress shown and logged."""

import contextlib
from collections.abc import Iterator, Sequence

from devenv.backends import cache_use, privileged
from devenv.core import Assembly, facts
from devenv.core.proxies import using_proxies
from devenv.engine import NotYetError, Step, events, logfiles, runner
from devenv.engine.ledger import locked
from devenv.engine.lines import Lines
from devenv.errors import DevenvError
from devenv.model.lab import LabSpec
from devenv.workflows.health import frozen_services
from devenv.workflows.readiness import UNFINISHED_PIVOT, UNFINISHED_RESTORE
from devenv.workflows.target import Target


@contextlib.contextmanager
def changing(target: Target, *, patience: float = 0) -> Iterator[None]:
    """Holds the lab's lock. The privileged helper, if anything starts it meanwhile, ends afterwards."""
    folder = target.state_folder
    lock = locked(folder, patience, target.reporter.say)
    with lock, privileged.session(folder), cache_use.session(folder, was_up=_may_be_up(target)):
        yield


def _may_be_up(target: Target) -> bool:
    with contextlib.suppress(DevenvError):  # `down` works with a damaged ledger.
        return facts.is_up(facts.read_ledger(target.state_folder))
    return True


def run(target: Target, lab: LabSpec, steps: Sequence[Step], *listeners: events.Listener, logged: bool = True) -> None:
    """The run's lines are added to the lab's log afterwards, if the lab has a folder for logs by then."""
    lines: list[str] = []
    try:
        with using_proxies(lab), target.reporter.progress() as show:
            views: list[events.Listener] = [show, Lines(lines.append), *listeners]

            def tell_all(event: events.Event) -> None:
                for view in views:
                    view(event)

            runner.run(steps, tell_all)
    finally:
        if logged:
            logfiles.rotate(path := lab.layout.log("devenv"))
            with contextlib.suppress(OSError), logfiles.appending(path) as log:
                log.writelines(f"{line}\n" for line in lines)


def require_running(assembly: Assembly) -> Assembly:
    try:
        if not facts.is_up(assembly.ledger):
            raise NotYetError("it has been taken down")
        if assembly.ledger.has(facts.RESTORING):
            raise NotYetError(UNFINISHED_RESTORE)
        if assembly.ledger.has(facts.PIVOTING):
            raise NotYetError(UNFINISHED_PIVOT)
        with using_proxies(assembly.lab):
            if frozen := frozen_services(assembly):
                raise NotYetError(frozen[0].describe())
            (assembly.kubernetes if assembly.registrar.hosts_hold_the_state else assembly.ironic).is_ready()
    except NotYetError as error:
        raise DevenvError(
            f"lab {assembly.lab.name} is not running: {error.message}", hint="Run `devenv up`."
        ) from error
    return assembly
