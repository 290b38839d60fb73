"""Waiting while BMO registers and inspects hosts, and saying why when it cannot."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Sequence

from devenv.backends.kube import Object
from devenv.engine import scope
from devenv.engine.waiting import wait_for
from devenv.errors import DevenvError
from devenv.model import hosts
from devenv.model.nodes import Node
from devenv.phases.controllers.eviction import state_of, status_of
from devenv.phases.site import Site

ON_THE_WAY = {"", "registering", "match profile", "inspecting", "preparing"}
# BMO takes such an answer for a passing fault: it retries for ever, and leaves the host's status without an error.
REFUSAL = re.compile(r"failed to (register|update) .*but got 400")
SECONDS_PER_ROUND = 900
SECONDS_BETWEEN_LOOKS_AT_THE_LOG = 5


def hosts_of(site: Site) -> dict[str, Object]:
    found = site.kubernetes.items(hosts.HOST_API, "BareMetalHost", site.settings.namespace)
    return {host["metadata"]["name"]: host for host in found}


def shown_state(host: Object) -> str:
    status = status_of(host)
    if status.get("operationalStatus") == "error" and status.get("errorType"):
        return str(status["errorType"])
    return state_of(host) or "new"


class Arrival:
    def __init__(self, site: Site, nodes: Sequence[Node], operator_log: Callable[[], str]) -> None:
        self._site = site
        self._nodes = nodes
        self._operator_log = operator_log
        self._old_lines = set(operator_log().splitlines())
        self._looked_at = time.monotonic()
        self._pending: dict[Node, Object] = {}

    def wait(self, operator_runs: Callable[[], bool]) -> None:
        rounds = 1 + len(self._nodes) // min(self._site.platform.nodes_in_flight, 20)
        wait_for(
            "BMO to make the hosts available",
            self._have_arrived,
            timeout=SECONDS_PER_ROUND * rounds,
            interval=min(0.3 + len(self._nodes) / 100, 5),
            alive=operator_runs,
            evidence=self._evidence,
        )

    def _have_arrived(self) -> bool:
        found = hosts_of(self._site)
        mine = {node: found.get(node.name, {}) for node in self._nodes}
        scope.states({node.name: shown_state(host) for node, host in mine.items()})
        self._pending = {node: host for node, host in mine.items() if state_of(host) in ON_THE_WAY}
        for node, host in self._pending.items():
            if message := status_of(host).get("errorMessage"):
                console = self._site.platform.console_tail(node)
                raise DevenvError(
                    f"{node.name} has a {shown_state(host)}: {message}\n{console}".strip(),
                    hint="See `devenv logs bmo` and `devenv logs ironic`. Running `devenv up` again retries the host.",
                )
        if time.monotonic() - self._looked_at > SECONDS_BETWEEN_LOOKS_AT_THE_LOG:
            self._looked_at = time.monotonic()
            self._raise_refusal([node for node, host in self._pending.items() if state_of(host) == "registering"])
        return not self._pending

    def _raise_refusal(self, registering: list[Node]) -> None:
        for line in self._operator_log().splitlines() if registering else ():
            if line in self._old_lines or not REFUSAL.search(line):
                continue
            for node in registering:
                if f'"{node.name}"' in line:
                    raise DevenvError(
                        f"{node.name} stays `registering`, because Ironic refuses it. BMO says:\n  {_error_in(line)}",
                        hint="Ironic must enable every interface that BMO names for this kind of BMC.",
                    )

    def _evidence(self) -> str:
        stuck = list(self._pending.items())[:3]
        console = self._site.platform.console_tail
        lines = [f"{node.name} is `{shown_state(host)}`. {console(node)}" for node, host in stuck]
        ending = [f"  {line[:400]}" for line in self._operator_log().splitlines()[-10:]]
        return "\n".join([*lines, "The end of BMO's log:", *ending])


def _error_in(line: str) -> str:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str(json.loads(line)["error"])
    return line
