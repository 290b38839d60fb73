"""The display on a terminal: what is finished scrolls by, what is under way and the nodes' states stay below it."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from devenv.cli.subjects import subjects
from devenv.cli.tables import state_text
from devenv.engine import events
from devenv.engine.lines import DOING, MOST_NODES_LISTED, count_states, describe_check, describe_transfer

NAME_WIDTH = 21
# Of these steps, "no change" would be untrue or beside the point.
ONLY_LOOK = {"baseline", "wait", "machines", "nodes"}


@dataclass
class Line:
    """One subject. Its clock runs only while one of its steps does."""

    name: str
    unfinished: set[str] = field(default_factory=set)
    doing: dict[str, str] = field(default_factory=dict)  # By the steps that run, of which the last spoke last.
    is_idle: bool = True
    checks: int = 0
    _seconds: float = 0
    _since: float = 0

    @property
    def seconds(self) -> float:
        return self._seconds + (time.monotonic() - self._since if self.doing else 0)

    def start(self, step: str) -> None:
        self._seconds, self._since = self.seconds, time.monotonic()
        self.doing = {step: ""} | self.doing

    def tell(self, step: str, text: str) -> None:
        if self.doing.pop(step, None) is not None:
            self.doing[step] = text

    def finish(self, event: events.Finished) -> None:
        self._seconds, self._since = self.seconds, time.monotonic()
        del self.doing[event.step]
        self.unfinished.discard(event.step)
        self.is_idle &= event.was_idle


class LiveView:
    """With `verbose`, each step and each check has a line of its own."""

    def __init__(self, *, verbose: bool = False, console: Console | None = None) -> None:
        self._verbose = verbose
        self._lines: dict[str, Line] = {}  # By step.
        self._has_failed = False
        self._states: Mapping[str, str] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._mutex = threading.Lock()
        self._console = console = console or Console(stderr=True, highlight=False)
        self._live = Live(
            console=console, get_renderable=self._draw, transient=True, refresh_per_second=5, redirect_stdout=False
        )

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def __call__(self, event: events.Event) -> None:
        with self._mutex:
            text = self._absorb(event)
        if text:
            self._console.print(text)

    def _absorb(self, event: events.Event) -> Text | None:
        if isinstance(event, events.Planned):
            self._plan(event.phases)
            return None
        line = self._lines[event.step]
        match event:
            case events.Started():
                line.start(event.step)
            case events.Changed():
                line.tell(event.step, f"{DOING[event.action]} {event.resource}")
            case events.Activity():
                line.tell(event.step, event.text)
            case events.Transfer():
                line.tell(event.step, describe_transfer(event))
            case events.States():
                self._states = event.states
            case events.Checked():
                line.checks += 1
                if event.failure is not None or self._verbose:
                    return Text(f"  {describe_check(event)}", "green" if event.failure is None else "red")
            case events.Notice():
                return Text(f"! {event.text}", "yellow")
            case events.Finished():
                line.finish(event)
                return self._outcome(line, event)
        return None

    def _plan(self, phases: Mapping[str, str]) -> None:
        by_name: dict[str, Line] = {}
        for step, name in ({step: step for step in phases} if self._verbose else subjects(phases)).items():
            self._lines[step] = by_name.setdefault(name, Line(name))
            self._lines[step].unfinished.add(step)

    def _outcome(self, line: Line, event: events.Finished) -> Text | None:
        """The steps that fail after the first were only cancelled."""
        if event.failed:
            is_first, self._has_failed = not self._has_failed, True
            mark, note = ("✗", "red"), ""
            if not (is_first or self._verbose):
                return None
        elif line.unfinished or not line.name:
            return None
        else:
            is_idle = line.is_idle and not (line.checks or event.step in ONLY_LOOK)
            mark, note = ("✓", "dim" if is_idle else "green"), "  no change" if is_idle else ""
            note = f"  {line.checks} passed" if line.checks else note
        return Text.assemble(mark, f" {line.name or event.step:<{NAME_WIDTH}}", (f"{line.seconds:6.1f} s{note}", "dim"))

    def _draw(self) -> RenderableType:
        frame = self._spinner.render(time.monotonic())
        with self._mutex:
            busy = {line.name: line for line in self._lines.values() if line.doing and line.name}
            states, shown = self._states, [_under_way(frame, line) for line in busy.values()]
        if len(states) > min(MOST_NODES_LISTED, self._console.height - len(shown) - 2):
            shown.append(Text(f"    {count_states(states)}"))
        elif states:
            table = Table.grid(padding=(0, 2))
            for name, state in states.items():
                table.add_row("  ", Text(name), state_text(state))
            shown.append(table)
        return Group(*shown)


def _under_way(frame: RenderableType, line: Line) -> RenderableType:
    return Text.assemble(
        frame if isinstance(frame, Text) else "",
        f" {line.name:<{NAME_WIDTH}}{line.seconds:6.1f} s  ",
        ([*line.doing.values()][-1], "dim"),
        no_wrap=True,
        overflow="ellipsis",
    )
