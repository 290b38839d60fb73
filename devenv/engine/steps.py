"""A step observes the machine and yields what must change, so a dry run is the same code without the acting."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, ParamSpec

from devenv.errors import DevenvError

P = ParamSpec("P")
Action = Literal["create", "update", "remove"]


@dataclass(frozen=True)
class Change:
    action: Action
    resource: str
    apply: Callable[[], object]


def planned(resource: str, action: Action = "create") -> Change:
    """What a plan names before the cache can tell its details. A run gets that far only with a full cache."""

    def refuse() -> None:
        raise DevenvError(f"the cache lost a file that {resource} needs", hint="Run the command again.")

    return Change(action, resource, refuse)


@dataclass(frozen=True)
class Together:
    """Changes that do not depend on one another, applied on up to `limit` threads."""

    changes: Iterable[Change]
    limit: int = 16


class _Call:
    def __init__(self, function: Callable[P, object], /, *arguments: P.args, **options: P.kwargs) -> None:
        self.run: Callable[[], object] = partial(function, *arguments, **options)


class Wait(_Call):
    """A wait or a check, which writes nothing. A plan skips it, and a cancelled run does not begin it."""


class Record(_Call):
    """A write to devenv's own records, such as the ledger. A plan skips it, and a run does not report it.

    A cancelled run still makes the write, since it may describe a change that was just applied.
    """


Work = Iterator[Change | Together | Wait | Record]


def only(*items: Wait | Record) -> Callable[[], Work]:
    """The work of a step that has nothing to observe."""
    return partial(iter, items)


@dataclass(frozen=True)
class Step:
    """`work` is resumed after each item has been applied, or, in a plan, without its having been applied.

    The step starts when those in `needs` and `after` have finished. Every lab that has this step must have the steps
    in `needs`; `after` is for those that only some labs have.

    `watch` is called every few seconds while the step waits, and raises when there is no point in waiting on.
    """

    name: str
    phase: str
    work: Callable[[], Work]
    needs: tuple[str, ...] = ()
    timeout: float = 600
    after: tuple[str, ...] = ()
    watch: Callable[[], None] = lambda: None
