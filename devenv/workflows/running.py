"""Running steps on a lab: one workflow at a time, with its progress shown and logged."""

import contextlib
from collections.abc import Iterator, Sequence

from devenv.backends import cache_use, privileged
from devenv.core import facts
from devenv.core.proxies import using_proxies
from devenv.engine import Step, events, logfiles, runner
from devenv.engine.ledger import locked
from devenv.engine.lines import Lines
from devenv.errors import DevenvError
from devenv.model.lab import LabSpec
from devenv.workflows.target import Target


@contextlib.contextmanager
def changing(target: Target) -> Iterator[None]:
    """Holds the lab's lock. The privileged helper, if anything starts it meanwhile, ends afterwards."""
    folder = target.state_folder
    with locked(folder), privileged.session(folder), cache_use.session(folder, was_up=_may_be_up(target)):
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
