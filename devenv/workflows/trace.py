"""`trace`: one host's story, from all of the lab's programs, in the order of time. It takes no lock."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import TypeVar

from devenv.core import facts
from devenv.core.proxies import using_proxies
from devenv.documents import SCHEMA, Trace, TraceEntry
from devenv.engine import Question, scope
from devenv.workflows import load
from devenv.workflows.health import SECONDS_FOR_A_REPORT
from devenv.workflows.target import Target
from devenv.workflows.tracing.objects import Objects
from devenv.workflows.tracing.reading import Reading
from devenv.workflows.tracing.retelling import EVENT, Entry, Retelling
from devenv.workflows.tracing.subject import Subject

T = TypeVar("T")

SECONDS_BETWEEN_LOOKS = 1
# An Event and BMO's line about it are at most this far apart.
SECONDS_FOR_AN_EVENT = 3


def trace(target: Target, node: str, *, since: float | None = None, everything: bool = False) -> Trace:
    """`since` is a number of seconds before now."""
    return Story(target, node, since, everything=everything).news()


def follow(target: Target, node: str, *, since: float | None = None, everything: bool = False) -> Iterator[Trace]:
    """The story so far, and then each addition to it."""
    story = Story(target, node, since, everything=everything)
    yield story.news()
    while True:
        scope.checkpoint(SECONDS_BETWEEN_LOOKS)
        if (news := story.news())["entries"]:
            yield news


class Story:
    """A program that is away leaves a gap, of which the user is told once. The rest goes on."""

    def __init__(self, target: Target, node: str, since: float | None, *, everything: bool) -> None:
        self._target, self._assembly = target, load.existing(target)
        self._subject = subject = Subject(self._assembly.lab.node(node))
        self._reading, self._objects = Reading(self._assembly, subject), Objects(self._assembly, subject)
        self._retelling = Retelling(subject, everything=everything)
        self._start = 0 if since is None else time.time() - since
        self._logged_events: list[Entry] = []
        self._gaps: dict[str, str] = {}

    def news(self) -> Trace:
        told, self._gaps = self._gaps, {}
        with using_proxies(self._assembly.lab):
            self._ask(self._objects.identify)
            entries = list(self._retelling.entries(self._reading.news()))
            self._logged_events += [entry for entry in entries if entry.source == EVENT]
            entries += filter(self._is_not_logged, self._ask(self._objects.events) or [])
            entries = sorted((entry for entry in entries if entry.time >= self._start), key=lambda entry: entry.time)
            entries += self._ask(self._objects.standing) or []
        self._gaps |= {f"the log of {name}": why for name, why in self._reading.gaps.items()}
        self._target.reporter.warn(
            f"the trace lacks {what}: {why}" for what, why in self._gaps.items() if what not in told
        )
        return Trace(schema=SCHEMA, node=self._subject.node.name, entries=list(map(_document, entries)))

    def _ask(self, call: Callable[[], T]) -> T | None:
        what = "the Events and the host's present state"
        if not facts.is_up(self._assembly.ledger):
            self._gaps[what] = "the lab is down"
        elif what not in self._gaps:
            if not (error := (question := Question(call, SECONDS_FOR_A_REPORT)).failure()):
                return question.answer()
            self._gaps[what] = error.message
        return None

    def _is_not_logged(self, event: Entry) -> bool:
        return not any(
            one.text == event.text and abs(one.time - event.time) < SECONDS_FOR_AN_EVENT for one in self._logged_events
        )


def _document(entry: Entry) -> TraceEntry:
    moment = datetime.fromtimestamp(entry.time).astimezone().isoformat(timespec="milliseconds")
    return TraceEntry(time=moment, source=entry.source, level=entry.level, text=entry.text)
