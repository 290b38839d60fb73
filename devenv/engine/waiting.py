"""Waiting for facts: every wait has a deadline, and ends at once when what it waits for has died."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from devenv.engine import logfiles, scope
from devenv.errors import DevenvError

T = TypeVar("T")

SECONDS_BEFORE_TELLING = 0.5
# The timeout of a step whose waits have deadlines of their own.
A_DAY = 86400


class NotYetError(DevenvError):
    """Raised by a probe to say why the fact does not hold. A wait tries again; anyone else sees a plain failure."""


def wait_for(
    fact: str,
    probe: Callable[[], T | None],
    *,
    timeout: float,
    interval: float = 0.1,
    backs_off_to: float = 0,
    alive: Callable[[], bool] = lambda: True,
    evidence: Callable[[], str] = lambda: "",
) -> T:
    """Return the first true result of `probe`. `fact` completes "waiting for ..."; `evidence` is quoted on failure.

    `backs_off_to` is the longest interval, for a probe that takes time away from the very thing that it waits for.
    """
    started, announced = time.monotonic(), False
    with scope.waiting():
        while True:
            used = time.thread_time()
            try:
                if result := probe():
                    return result
                reason = ""
            except NotYetError as error:
                reason = f": {error.message}"
            if not alive():
                raise _failure(f"stopped waiting for {fact}, because its process ended", evidence())
            if (waited := time.monotonic() - started) > timeout:
                raise _failure(f"waited {waited:.0f} s for {fact}{reason}", evidence())
            if not announced and waited > SECONDS_BEFORE_TELLING:
                scope.activity(f"waiting for {fact}")
                announced = True
            # No probe may use more than a tenth of a core for long, or on a slow machine nothing else would get on.
            longest = max(backs_off_to, 10 * (time.thread_time() - used))
            scope.checkpoint(max(interval, min(waited / 10, longest)))


def _failure(message: str, evidence: str) -> DevenvError:
    return DevenvError(f"{message}\n{evidence}".rstrip())


def last_lines(log: Path, count: int = 15) -> str:
    return end_of(log, logfiles.tail(log, 64 * 1024).decode(errors="replace"), count)


def end_of(name: object, text: str, count: int = 15) -> str:
    """The end of a log's text, laid out for an error message."""
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join([f"The end of {name}:", *(f"  {line[:400]}" for line in lines[-count:])]) if lines else ""
