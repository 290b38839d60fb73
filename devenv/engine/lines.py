"""A run's events as timestamped lines of text, for logs and pipes."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping

from devenv.engine import events

MOST_NODES_LISTED = 12
MOST_CHANGES_LISTED = 20
SECONDS_BETWEEN_UPDATES = 5
DOING = {"create": "creating", "update": "updating", "remove": "removing"}


def count_states(states: Mapping[str, str]) -> str:
    return ", ".join(f"{count} {state}" for state, count in sorted(Counter(states.values()).items()))


def describe_states(states: Mapping[str, str]) -> str:
    if len(states) > MOST_NODES_LISTED:
        return count_states(states)
    return ", ".join(f"{name} {state}" for name, state in states.items())


def describe_transfer(event: events.Transfer) -> str:
    total = f" of {event.total / 1e6:.1f}" if event.total else ""
    return f"{event.name}: {event.done / 1e6:.1f}{total} MB"


def describe_check(event: events.Checked) -> str:
    return f"OK - {event.name}" if event.failure is None else f"FAIL - {event.name}: {event.failure}"


class Lines:
    """One line for each thing worth knowing, however large the lab."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._changes: Counter[str] = Counter()
        self._last: dict[tuple[str, str], tuple[float, str]] = {}
        self._mutex = threading.Lock()

    def __call__(self, event: events.Event) -> None:
        with self._mutex, contextlib.suppress(OSError):  # A full disk or a closed pipe must not fail the run.
            if text := self._text(event):
                self._write(f"{time.strftime('%H:%M:%S')} {event.step}: {text}")

    def _text(self, event: events.Event) -> str:
        match event:
            case events.Changed():
                return self._change(event)
            case events.Transfer():
                return self._news((event.step, event.name), describe_transfer(event), now=event.done == event.total)
            case events.States():
                is_small = len(event.states) <= MOST_NODES_LISTED
                return self._news((event.step, "states"), describe_states(event.states), now=is_small)
            case events.Activity():
                return self._news((event.step, "activity"), event.text)
            case events.Checked():
                return describe_check(event)
            case events.Notice():
                return event.text
            case events.Finished():
                outcome = "stopped" if event.failed else "nothing to change" if event.was_idle else "done"
                return f"{outcome} ({event.seconds:.1f} s)"
        return ""

    def _change(self, event: events.Changed) -> str:
        self._changes[event.step] += 1
        if self._changes[event.step] <= MOST_CHANGES_LISTED:
            return f"{DOING[event.action]} {event.resource}"
        return self._news((event.step, "changes"), f"{self._changes[event.step]} changes so far")

    def _news(self, subject: tuple[str, str], text: str, *, now: bool = False) -> str:
        """Text that differs from the last on its subject, and does not follow it too closely."""
        said_at, said = self._last.get(subject, (-SECONDS_BETWEEN_UPDATES, ""))
        if text == said or (not now and time.monotonic() - said_at < SECONDS_BETWEEN_UPDATES):
            return ""
        self._last[subject] = time.monotonic(), text
        return text
