"""Tables for people."""

from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

AT_REST = {"available", "active", "provisioned", "externally provisioned", "Provisioned", "Running"}
PIPE_WIDTH = 1000


def new_console() -> Console:
    """In a pipe, nothing is cut to fit."""
    console = Console(highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    return console


def show(renderable: RenderableType) -> None:
    new_console().print(renderable)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, folds: bool = True) -> Table:
    """On a narrow terminal, the last column goes on in the next line if it `folds`, and otherwise is cut."""
    result = Table(*headings, box=None, pad_edge=False, header_style="bold dim")
    for row in rows:
        *first, last = (cell if isinstance(cell, Text) else Text(str(cell)) for cell in row)
        last.no_wrap = not folds
        result.add_row(*first, last)
    for column in result.columns[:-1]:
        column.no_wrap = True
    result.columns[-1].overflow = "fold" if folds else "ellipsis"
    return result


def state_text(state: str) -> Text:
    is_bad = any(word in state.lower() for word in ("fail", "error", "unknown", "not ready"))
    return Text(state, "green" if state in AT_REST else "red" if is_bad else "yellow")
