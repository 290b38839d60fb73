"""The error for hosts that cannot become ready, with a way out."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from devenv.core import Registrar
from devenv.core.conditions import Condition
from devenv.errors import DevenvError, InterruptError

MOST_EXPLAINED = 3


def failure(
    registrar: Registrar, stuck: Sequence[Condition], lines: Sequence[str], last: str = "devenv up"
) -> DevenvError:
    """`lines` say what has happened to each of the hosts."""
    nodes = {node.name: node for node in registrar.lab.nodes}
    tail = registrar.platform.console_tail
    consoles = [tail(nodes[one.name]) if one.name in nodes else "" for one in stuck[:MOST_EXPLAINED]]
    explained = [f"{line}\n{console}".strip() for line, console in zip(lines, consoles, strict=False)]
    others = [f"Also stuck: {', '.join(one.name for one in stuck[MOST_EXPLAINED:])}"]
    return DevenvError(
        "\n".join(explained + others * (len(stuck) > MOST_EXPLAINED)), hint=registrar.way_out(stuck, last)
    )


@contextlib.contextmanager
def advising(registrar: Registrar, stuck: Callable[[], Sequence[Condition]]) -> Iterator[None]:
    """Gives the way out to an error that has none, such as that of a wait which has run out of time."""
    try:
        yield
    except DevenvError as error:
        if not isinstance(error, InterruptError) and not error.hint:
            error.hint = registrar.way_out(stuck())
        raise
