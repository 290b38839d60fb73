"""`logs`: the logs of a lab's services and consoles."""

from collections.abc import Iterator
from pathlib import Path

from devenv.core import Assembly
from devenv.engine import scope
from devenv.errors import UsageError

SECONDS_BETWEEN_LOOKS = 0.3


def read(assembly: Assembly, name: str, lines: int | None = None) -> str:
    logs = assembly.provider.logs()
    if name not in logs:
        raise UsageError(
            f"lab {assembly.lab.name} has no log named {name}", hint=f"It has: {', '.join(logs) or 'none'}."
        )
    source = logs[name]
    return _last(source.read_text(errors="replace") if isinstance(source, Path) else source(), lines)


def follow(assembly: Assembly, name: str, lines: int | None) -> Iterator[str]:
    seen = read(assembly, name)
    yield _last(seen, lines)
    while True:
        scope.checkpoint(SECONDS_BETWEEN_LOOKS)
        text = read(assembly, name)
        yield text.removeprefix(seen)
        seen = text


def _last(text: str, lines: int | None) -> str:
    if lines is None:
        return text
    return "".join(text.splitlines(keepends=True)[-lines:]) if lines else ""
