"""A step observes the machine and yields what must change, so a dry run is the same code without the acting."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from devenv.errors import DevenvError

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


@dataclass(frozen=True)
class Confirm:
    """A wait or a check. It changes nothing, and a plan skips it."""

    run: Callable[[], object]


Work = Iterator[Change | Together | Confirm]


@dataclass(frozen=True)
class Step:
    """`work` is resumed after each item has been applied, or, in a plan, without its having been applied.

    `watch` is called every few seconds while the step waits, and raises when there is no point in waiting on.
    """

    name: str
    phase: str
    work: Callable[[], Work]
    needs: tuple[str, ...] = ()
    timeout: float = 600
    watch: Callable[[], None] = lambda: None
