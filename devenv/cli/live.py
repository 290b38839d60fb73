"""The display on a terminal: finished steps scroll by, running ones and the nodes' states stay below them."""

import threading
import time
from collections.abc import Mapping
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from devenv.cli.tables import state_text
from devenv.engine import events
from devenv.engine.lines import DOING, MOST_NODES_LISTED, count_states, describe_check, describe_transfer

NAME_WIDTH = 20


class LiveView:
    def __init__(self) -> None:
        self._running: dict[str, tuple[float, str]] = {}
        self._states: Mapping[str, str] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._mutex = threading.Lock()
        console = Console(stderr=True, highlight=False)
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
            line = self._absorb(event)
        if line:
            self._live.console.print(line)

    def _absorb(self, event: events.Event) -> Text | None:
        match event:
            case events.Started():
                self._running[event.step] = time.monotonic(), ""
            case events.Changed():
                self._doing(event.step, f"{DOING[event.action]} {event.resource}")
            case events.Activity():
                self._doing(event.step, event.text)
            case events.Transfer():
                self._doing(event.step, describe_transfer(event))
            case events.States():
                self._states = event.states
            case events.Checked():
                return Text(f"  {describe_check(event)}", "green" if event.failure is None else "red")
            case events.Notice():
                return Text(f"! {event.text}", "yellow")
            case events.Finished():
                del self._running[event.step]
                mark = ("✗", "red") if event.failed else ("✓", "dim" if event.was_idle else "green")
                note = "  no change" if event.was_idle and not event.failed else ""
                return Text.assemble(mark, f" {event.step:<{NAME_WIDTH}}", (f"{event.seconds:6.1f} s{note}", "dim"))
        return None

    def _doing(self, step: str, text: str) -> None:
        if step in self._running:
            self._running[step] = self._running[step][0], text

    def _draw(self) -> RenderableType:
        with self._mutex:
            running, states = dict(self._running), self._states
        frame, now = self._spinner.render(time.monotonic()), time.monotonic()
        lines: list[RenderableType] = [
            Text.assemble(
                frame if isinstance(frame, Text) else "",
                f" {step:<{NAME_WIDTH}}{now - started:6.1f} s  ",
                (doing, "dim"),
                no_wrap=True,
                overflow="ellipsis",
            )
            for step, (started, doing) in running.items()
        ]
        if len(states) > MOST_NODES_LISTED:
            lines.append(Text(f"    {count_states(states)}"))
        elif states:
            table = Table.grid(padding=(0, 2))
            for name, state in states.items():
                table.add_row("  ", name, state_text(state))
            lines.append(table)
        return Group(*lines)
