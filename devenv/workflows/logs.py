"""`logs`: the logs of a lab's services and consoles."""

import codecs
import io
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from devenv.backends import log_lines
from devenv.backends.log_lines import Clock, Line
from devenv.core import Assembly
from devenv.core.parts import Log
from devenv.engine import logfiles, scope
from devenv.errors import DevenvError, InterruptError, UsageError

SECONDS_BETWEEN_LOOKS = 0.3
LANDMARK_CHARACTERS = 1000


class Follower:
    """Each read returns what has been added to a log since the last.

    With `stamped`, each line of a container's log begins with the time at which the engine got it.
    """

    def __init__(self, source: Log, *, stamped: bool = False) -> None:
        self._source, self._stamped = source, stamped and not isinstance(source, Path)
        self._seen = self._unfinished = ""
        self.is_patient = False  # Then a container that cannot be asked just now has nothing to add.
        if isinstance(source, Path):
            self._reader = logfiles.Reader(source)
        # A read may end inside a character.
        utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._decoder = io.IncrementalNewlineDecoder(utf8, translate=True)

    def read(self) -> str:
        if isinstance(self._source, Path):
            return self._decoder.decode(self._reader.read())
        try:
            text = self._source(stamped=self._stamped)
        except DevenvError as error:
            if isinstance(error, InterruptError) or not self.is_patient:
                raise
            return ""
        # The log of a container or a pod loses its start as it grows, so the place is found by what was seen last.
        seen, self._seen = self._seen, text or self._seen
        return text[len(seen) :] if text.startswith(seen) else text.rpartition(seen[-LANDMARK_CHARACTERS:])[2]

    def whole_lines(self) -> str:
        lines, end, self._unfinished = (self._unfinished + self.read()).rpartition("\n")
        return lines + end

    def parser(self, text: str) -> Callable[[str], Line | None]:
        """For the lines of `text`, which has just been read."""
        if not isinstance(self._source, Path):
            return partial(log_lines.parse_stamped if self._stamped else log_lines.parse, clock=Clock(time.time()))
        return partial(log_lines.parse, clock=Clock.of(text, self._source.stat().st_mtime))


def read(assembly: Assembly, name: str, lines: int | None = None) -> str:
    return last(Follower(sources(assembly, [name])[name]).read(), lines)


def sources(assembly: Assembly, names: Sequence[str]) -> dict[str, Log]:
    logs = assembly.provider.logs()
    if unknown := [name for name in names if name not in logs]:
        raise UsageError(
            f"lab {assembly.lab.name} has no log named {', '.join(unknown)}",
            hint=f"It has: {', '.join(logs) or 'none'}.",
        )
    return {name: logs[name] for name in names}


def last(text: str, lines: int | None) -> str:
    if lines is None:
        return text
    return "".join(text.splitlines(keepends=True)[-lines:]) if lines else ""


class Excerpt:
    """Some logs as one text. Several are merged in the order of time, and each line then names its log."""

    def __init__(self, logs: dict[str, Log], warn: Callable[[list[str]], None], *, since: float | None = None) -> None:
        self._is_merged, self._warn = len(logs) > 1, warn
        self._start = None if since is None else time.time() - since
        self._needs_times = self._is_merged or since is not None
        self._logs = logs
        self._followers = {name: Follower(log, stamped=self._needs_times) for name, log in logs.items()}

    def follow(self, lines: int | None) -> Iterator[str]:
        """The text as it is, and then whatever is added to it. A service may be away for a while."""
        yield self.read(lines)
        for follower in self._followers.values():
            follower.is_patient = True
        while True:
            scope.checkpoint(SECONDS_BETWEEN_LOOKS)
            yield self.read(None)

    def read(self, lines: int | None) -> str:
        """`lines` counts for each log."""
        if not self._needs_times:
            return last("".join(follower.read() for follower in self._followers.values()), lines)
        width, found = max(map(len, self._followers), default=0), list[tuple[float, str]]()
        for name in self._followers:
            prefix, timed = f"{name:<{width}} | " if self._is_merged else "", self._timed(name)
            kept = timed if lines is None else timed[-lines:] if lines else []
            found += [(moment, prefix + text) for moment, text in kept]
        self._start = None
        return "".join(text for _, text in sorted(found, key=lambda one: one[0]))

    def _timed(self, name: str) -> list[tuple[float, str]]:
        """A line without a time, as in a traceback, has that of the line before it. No line overtakes another."""
        follower = self._followers[name]
        text = follower.whole_lines()
        parse, moment, timed = follower.parser(text), 0.0, []
        for line in text.splitlines(keepends=True):
            moment = max(moment, parsed.time) if (parsed := parse(line)) else moment
            is_stamped = parsed and not isinstance(self._logs[name], Path)
            timed.append((moment, line.partition(" ")[2] if is_stamped else line))
        if self._start is None:
            return timed
        if timed and not moment:
            self._warn([f"the log of {name} tells no times, so --since leaves all of it"])
            return timed
        return [one for one in timed if one[0] >= self._start]
