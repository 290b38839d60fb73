"""A lab's status for people."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from devenv.documents import BOOTSTRAP, ManagementStatus, Status
from devenv.engine.lines import count_states

MOST_NODES_IN_A_TABLE = 40
AT_REST = {"available", "active", "provisioned", "externally provisioned"}


def show(renderable: RenderableType) -> None:
    """In a pipe, nothing is cut to fit."""
    console = Console(highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(renderable)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    result = Table(*headings, box=None, pad_edge=False, header_style="bold dim")
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else Text(str(cell)) for cell in row))
    for column in result.columns[:-1]:
        column.no_wrap = True
    return result


def state_text(state: str) -> Text:
    is_bad = any(word in state for word in ("fail", "error", "unknown"))
    return Text(state, "green" if state in AT_REST else "red" if is_bad else "yellow")


def whereabouts(management: ManagementStatus) -> str:
    if place := management.get("moving_to"):
        return f"The controllers are on their way to the {place} cluster."
    return f"The controllers work on the {management['place']} cluster: {management['kubeconfig']}"


def status_view(status: Status) -> RenderableType:
    return Group(*_status_parts(status))


def _status_parts(status: Status) -> Iterator[RenderableType]:
    verdict = ("ready", "green") if status["ready"] else ("not ready", "yellow") if status["problems"] else "down"
    yield Text.assemble("Lab ", (status["lab"], "bold"), f" ({status['cluster']}) is ", verdict, ".")
    if nodes := status["nodes"]:
        yield ""
        if len(nodes) > MOST_NODES_IN_A_TABLE:
            yield Text(f"{len(nodes)} nodes: {count_states({node['name']: node['state'] for node in nodes})}")
        else:
            rows = [(one["name"], state_text(one["state"]), one["power"], one["mac"], one["bmc"]) for one in nodes]
            yield table(("NODE", "STATE", "POWER", "MAC", "BMC"), rows)
    if controllers := status["controllers"]:
        yield ""
        lines = [(one["name"], "yes" if one["running"] else "no", one["version"], one["source"]) for one in controllers]
        yield table(("CONTROLLER", "RUNS", "VERSION", "SOURCE"), lines)
    if (management := status.get("management")) and (management["place"] != BOOTSTRAP or "moving_to" in management):
        yield ""
        yield Text(whereabouts(management))
    if services := status["services"]:
        yield ""
        for name, url in status["endpoints"].items():
            yield Text(f"{name.capitalize():<12}{url}")
        stopped = [service["name"] for service in services if not service["running"]]
        running = f"{'Services':<12}{len(services) - len(stopped)} running"
        yield Text.assemble(running, (f"; stopped: {', '.join(stopped)}" if stopped else "", "red"))
    for problem in status["problems"]:
        yield Text(f"! {problem}", "red")
    for warning in status["warnings"]:
        yield Text(f"! {warning}", "yellow")
