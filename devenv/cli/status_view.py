"""A lab's status for people. What changes comes first, and what does not is left to --wide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from devenv.cli.notices import condensed
from devenv.cli.tables import AT_REST, state_text, table
from devenv.documents import BOOTSTRAP, ClusterStatus, ManagementStatus, NodeStatus, Status
from devenv.engine.lines import count_states

T = TypeVar("T")

MOST_ROWS = 40


@dataclass(frozen=True)
class StatusView:
    """With `fits`, it takes no more lines than the screen has, and gives up the rows that are at rest first."""

    status: Status
    wide: bool = False
    fits: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        options = options.reset_height()
        for rows in range(min(MOST_ROWS, console.height), -1, -1) if self.fits else [None if self.wide else MOST_ROWS]:
            view = Group(*self._parts(rows, options.max_width))
            if not self.fits or len(console.render_lines(view, options)) <= console.height:
                break
        yield view

    def _parts(self, rows: int | None, width: int) -> Iterator[RenderableType]:
        status = self.status
        verdict = ("ready", "green") if status["ready"] else ("not ready", "yellow") if status["problems"] else "down"
        yield Text.assemble("Lab ", (status["lab"], "bold"), f" ({status['cluster']}) is ", verdict, ".")
        sections = (
            self._nodes(rows, width),
            self._clusters(rows),
            self._addresses(rows),
            self._programs(),
            self._remarks(),
        )
        for section in filter(None, map(list, sections)):
            yield from ("", *section)

    def _nodes(self, rows: int | None, width: int) -> Iterator[RenderableType]:
        nodes = self.status["nodes"]
        shown = _chosen(nodes, [_urgency(node) for node in nodes], rows)
        columns = {"NODE": "name", "STATE": "state", "POWER": "power", "CONSUMER": "consumer"}
        if len({node["namespace"] for node in nodes} - {None}) > 1:
            columns = {"NODE": "name", "NAMESPACE": "namespace"} | columns
        cells = [[_cell(node, key) for key in columns.values()] for node in shown]
        if shown:
            yield table(list(columns), cells, folds=self.wide)
        if len(shown) < len(nodes):
            yield Text(f"{len(nodes)} nodes: {count_states({node['name']: node['state'] for node in nodes})}")
        for node in shown:
            if node["error"]:  # In a column, too little of it would show.
                error = f"{node['name']}: {' '.join(node['error'].split())}"
                is_long = self.fits and len(error) > 2 * width  # Its end has the cause.
                yield Text(f"{error[: width - 20]}…{error[-width:]}" if is_long else error, "red")

    def _clusters(self, rows: int | None) -> Iterator[RenderableType]:
        entries: list[tuple[int, list[object]]] = []
        for cluster in self.status["clusters"]:
            name, count = f"{cluster['namespace']}/{cluster['name']}", _count(cluster)
            entries.append((-1, [Text(name, "bold"), state_text(cluster["phase"]), cluster["version"], count]))
            for one in cluster["machines"]:
                is_unready = one["phase"] == "Running" and not one["ready"]
                phase = state_text("Running, not ready" if is_unready else one["phase"])
                entries.append((int(one["ready"]), [f"  {one['name']}", phase, one["version"], one["node"] or "-"]))
        if shown := _chosen([cells for _, cells in entries], [urgency for urgency, _ in entries], rows):
            yield table(("CLUSTER / MACHINE", "PHASE", "VERSION", "NODES"), shown, folds=self.wide)
        if len(shown) < len(entries):
            yield Text(f"{len(entries) - len(shown)} more clusters and machines", "dim")

    def _addresses(self, rows: int | None) -> Iterator[RenderableType]:
        if self.wide and (nodes := self.status["nodes"][:rows]):
            yield table(("NODE", "MAC", "BMC"), [(node["name"], node["mac"], node["bmc"]) for node in nodes])

    def _programs(self) -> Iterator[RenderableType]:
        status = self.status
        controllers, services = status["controllers"], status["services"]
        if self.wide and controllers:
            cells = [
                (one["name"], "yes" if one["running"] else "no", one["version"], one["source"]) for one in controllers
            ]
            yield from (table(("CONTROLLER", "RUNS", "VERSION", "SOURCE"), cells, folds=True), "")
        elif controllers:
            names = (
                Text(one["name"]) if one["running"] else Text(f"{one['name']} (stopped)", "red") for one in controllers
            )
            yield Text(f"{'Controllers':<12}") + Text(", ").join(names)
        if services:
            for name, url in status["endpoints"].items() if self.wide else ():
                yield Text(f"{name.capitalize():<12}{url}")
            stopped = [service["name"] for service in services if not service["running"]]
            running = f"{'Services':<12}{len(services) - len(stopped)} running"
            yield Text.assemble(running, (f"; stopped: {', '.join(stopped)}" if stopped else "", "red"))
        if (management := status.get("management")) and (management["place"] != BOOTSTRAP or "moving_to" in management):
            yield Text(whereabouts(management))

    def _remarks(self) -> Iterator[RenderableType]:
        for texts, colour in (self.status["problems"], "red"), (condensed(self.status["warnings"]), "yellow"):
            for text in texts:
                line = text.partition("\n")[0] if self.fits else text
                yield Text(f"! {line}", colour, no_wrap=self.fits, overflow="ellipsis" if self.fits else None)


def whereabouts(management: ManagementStatus) -> str:
    if place := management.get("moving_to"):
        return f"The controllers are on their way to the {place} cluster."
    return f"The controllers work on the {management['place']} cluster: {management['kubeconfig']}"


def _chosen(items: Sequence[T], urgencies: Sequence[int], most: int | None) -> list[T]:
    """The most urgent, which have the lowest numbers, in their own order."""
    kept = sorted(range(len(items)), key=urgencies.__getitem__)[:most]
    return [items[index] for index in sorted(kept)]


def _urgency(node: NodeStatus) -> int:
    return 0 if node["error"] else 1 if node["state"] not in AT_REST else 2 if node["consumer"] else 3


def _cell(node: NodeStatus, key: str) -> object:
    text = str(dict(node)[key] or "").removeprefix("Metal3Machine ")
    return state_text(text) if key == "state" else text or "-"


def _count(cluster: ClusterStatus) -> str:
    return f"{sum(machine['ready'] for machine in cluster['machines'])} of {len(cluster['machines'])} ready"
