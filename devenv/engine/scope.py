"""The step that the calling thread works for: where its reports go, and when it must stop."""

import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from devenv.engine import events
from devenv.errors import DevenvError, InterruptError

T = TypeVar("T")
R = TypeVar("R")

SECONDS_BETWEEN_WATCHES = 5


class Stopwatch:
    """Runs while at least one thread is inside it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._inside = 0
        self._since = 0.0
        self._mutex = threading.Lock()

    def __enter__(self) -> None:
        with self._mutex:
            if not self._inside:
                self._since = time.monotonic()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            self._inside -= 1
            if not self._inside:
                self.seconds += time.monotonic() - self._since


class Watchdog:
    """Passes a call on, unless the last one was only just now."""

    def __init__(self, watch: Callable[[], None] = lambda: None) -> None:
        self._watch = watch
        self._due = time.monotonic() + SECONDS_BETWEEN_WATCHES

    def __call__(self) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + SECONDS_BETWEEN_WATCHES
            self._watch()


@dataclass(frozen=True)
class Scope:
    step: str = ""
    listener: events.Listener = lambda event: None
    cancelled: threading.Event = field(default_factory=threading.Event)
    deadline: float = math.inf
    watchdog: Watchdog = field(default_factory=Watchdog)
    waits: Stopwatch = field(default_factory=Stopwatch)


CURRENT = contextvars.ContextVar("scope", default=Scope())  # noqa: B039 (frozen, and nobody cancels it)


def checkpoint(pause: float = 0) -> None:
    """Pause, then raise if the run was cancelled or the step is out of time. Every long loop calls this."""
    scope = CURRENT.get()
    if scope.cancelled.wait(pause):
        raise InterruptError
    if time.monotonic() > scope.deadline:
        raise DevenvError("the step ran past its deadline", hint="`devenv logs` shows what the services were doing.")
    scope.watchdog()


def timeout(usual: float) -> float:
    """The timeout of a request, which ends soon after the scope's deadline if that comes first."""
    return min(usual, max(CURRENT.get().deadline - time.monotonic(), 0) + 0.2)


def waiting() -> Stopwatch:
    """Marks the time spent waiting for another program, from which a run's critical path is worked out."""
    return CURRENT.get().waits


def in_parallel(work: Callable[[T], R], items: Iterable[T], limit: int = 16) -> list[R]:
    """Map `work` over `items` on threads that share the caller's scope."""
    pool = ThreadPoolExecutor(limit)
    try:
        futures = [pool.submit(contextvars.copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def activity(text: str) -> None:
    scope = CURRENT.get()
    scope.listener(events.Activity(scope.step, text))


def notice(text: str) -> None:
    scope = CURRENT.get()
    scope.listener(events.Notice(scope.step, text))


def transfer(name: str, done: int, total: int | None) -> None:
    scope = CURRENT.get()
    scope.listener(events.Transfer(scope.step, name, done, total))


def states(by_name: Mapping[str, str]) -> None:
    scope = CURRENT.get()
    scope.listener(events.States(scope.step, dict(by_name)))


def checked(name: str, failure: str | None) -> None:
    scope = CURRENT.get()
    scope.listener(events.Checked(scope.step, name, failure))
