"""`logs`: the logs of a lab's services and consoles."""

import codecs
import io
from collections.abc import Callable, Iterator
from pathlib import Path

from devenv.core import Assembly
from devenv.engine import logfiles, scope
from devenv.errors import UsageError

SECONDS_BETWEEN_LOOKS = 0.3
LANDMARK_CHARACTERS = 1000


def read(assembly: Assembly, name: str, lines: int | None = None) -> str:
    return next(follow(assembly, name, lines))


def follow(assembly: Assembly, name: str, lines: int | None) -> Iterator[str]:
    """The log as it is, and then whatever is added to it."""
    logs = assembly.provider.logs()
    if name not in logs:
        raise UsageError(
            f"lab {assembly.lab.name} has no log named {name}", hint=f"It has: {', '.join(logs) or 'none'}."
        )
    source = logs[name]
    pieces = _pieces_of_file(source) if isinstance(source, Path) else _pieces_of_fetched(source)
    yield _last(next(pieces), lines)
    while True:
        scope.checkpoint(SECONDS_BETWEEN_LOOKS)
        yield next(pieces)


def _pieces_of_file(log: Path) -> Iterator[str]:
    reader = logfiles.Reader(log)
    # A read may end inside a character.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")(errors="replace"), translate=True)
    while True:
        yield decoder.decode(reader.read())


def _pieces_of_fetched(fetch: Callable[[], str]) -> Iterator[str]:
    """The log of a container or a pod loses its start as it grows, so the place is found by what was seen last."""
    seen = ""
    while True:
        text = fetch()
        yield text[len(seen) :] if text.startswith(seen) else text.rpartition(seen[-LANDMARK_CHARACTERS:])[2]
        seen = text


def _last(text: str, lines: int | None) -> str:
    if lines is None:
        return text
    return "".join(text.splitlines(keepends=True)[-lines:]) if lines else ""
