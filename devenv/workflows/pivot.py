"""`pivot` and `repivot`: the controllers, Ironic and their objects move to another cluster, and back."""

import contextlib
from collections.abc import Iterator, Sequence

from devenv.backends import privileged
from devenv.core import Assembly, facts
from devenv.core.proxies import using_proxies
from devenv.documents import Status
from devenv.engine import Step, runner
from devenv.errors import DevenvError, UsageError
from devenv.labs import factory
from devenv.model.controllers import ALL
from devenv.workflows import load, running, status, verify
from devenv.workflows.convergence import all_steps
from devenv.workflows.target import Target
from devenv.workload.pivot.move import Move, management_of, unrest, without_ironic
from devenv.workload.pivot.target import choose_target
from devenv.workload.watching import require_controllers

MOST_NAMED = 5


def pivot(target: Target) -> Status:
    return _go(target, outward=True)


def repivot(target: Target) -> Status:
    return _go(target, outward=False)


def finish(target: Target) -> None:
    """Go on with the pivot that the ledger names. The caller holds the lab's lock."""
    _carry_out(target, _unfinished(target))


def _go(target: Target, *, outward: bool) -> Status:
    with running.changing(target):
        lab = load.existing(target)
        with using_proxies(lab.lab):
            if lab.ledger.has(facts.PIVOTING) and not lab.ledger.has(facts.RESTORING):
                move = _unfinished(target)
                is_same_way = bool(move.destination.context.pivot) == outward
                _carry_out(target, move if is_same_way else _reversed(target, move))
            here = running.require_running(_assembled(target))
            if bool(here.context.pivot) != outward:
                move = _planned(target, here, outward=outward)
                move.begin()
                _carry_out(target, move)
            return status.document(_assembled(target), verify.SECONDS_TO_ANSWER, verified=True)


def _assembled(target: Target) -> Assembly:
    """A pivot moves the code that runs, whatever the checkouts hold by now."""
    stored = load.stored(target)
    assert stored
    has_fkas = stored.ledger.get(facts.FKAS)
    settings = load.workload_settings(target, stored.ledger) if has_fkas else stored.settings
    return factory.assemble(settings, stored.ledger, online=True, keeps_code=True)


def _at(lab: Assembly, place: facts.Pivot) -> Assembly:
    return factory.assemble(lab.settings, lab.ledger, online=True, keeps_code=True, pivot=place)


def _unfinished(target: Target) -> Move:
    lab = _assembled(target)
    ends = lab.ledger.get(facts.PIVOTING)
    return Move(_at(lab, ends["source"]), _at(lab, ends["destination"]))


def _planned(target: Target, here: Assembly, *, outward: bool) -> Move:
    """Raises for what is known to go wrong."""
    require_controllers(here, [controller.name for controller in ALL])
    if reasons := unrest(here.kubernetes):
        raise UsageError(
            "\n  ".join(["only hosts and clusters that are at rest can move:", *reasons[:MOST_NAMED]]),
            hint="Nothing was changed. `devenv up` and `devenv provision cluster` wait for them.",
        )
    place = choose_target(here) if outward else facts.Pivot()
    management_of(here).validate(place)
    move = Move(here, _at(here, place))
    for part in move.destination.parts if outward else ():
        if type(part) not in map(type, here.parts):
            part.validate()
    _run_if_needed(target, here, [move.fetching()])
    return move


def _carry_out(target: Target, move: Move) -> None:
    with _advising(move):
        if not move.has_arrived:
            _start_both(target, move)
            _run(target, move.source, [move.moving()])
        _run(target, move.destination, move.settling(all_steps(move.destination)))


def _reversed(target: Target, move: Move) -> Move:
    """The opposite move, begun. It does not wait for Ironic to work where it was going, which may be what failed."""
    with _advising(move):
        if move.is_copying:
            _start_both(target, move)
        if not move.is_past_return():
            _run(target, move.source, [move.undoing()])
        else:
            if not move.has_arrived:
                _run(target, move.source, [move.moving()])
            _run(target, move.destination, move.stopping_over(all_steps(move.destination)))
    Move(move.destination, move.source).begin()
    return _unfinished(target)


def _start_both(target: Target, move: Move) -> None:
    """Both APIs and their webhooks, which a reboot may have stopped."""
    _run_if_needed(target, move.source, without_ironic(all_steps(move.source, with_fkas=False)))
    _run_if_needed(target, move.source, [move.fetching()])
    _run(target, move.destination, move.installing(all_steps(move.destination, with_fkas=False)))


@contextlib.contextmanager
def _advising(move: Move) -> Iterator[None]:
    verbs = ("pivot", "repivot") if move.destination.context.pivot else ("repivot", "pivot")
    try:
        yield
    except DevenvError as error:
        if move.source.ledger.has(facts.PIVOTING):
            advice = "Run `devenv {}` to go on, or `devenv {}` to turn back.".format(*verbs)
            error.hint = f"{error.hint}\n{advice}".strip()
        raise


def _run(target: Target, assembly: Assembly, steps: Sequence[Step]) -> None:
    if assembly.provider.needs_root():
        privileged.start()
    running.run(target, assembly.lab, steps)


def _run_if_needed(target: Target, assembly: Assembly, steps: Sequence[Step]) -> None:
    """These usually have nothing to do, and would only fill the screen."""
    if any(runner.plan(steps)):
        _run(target, assembly, steps)
