"""Waiting while BMO registers and inspects hosts, and saying why when it cannot."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Sequence

from devenv.backends.kube import Object, status_of
from devenv.components.enrollment.host_status import ON_THE_WAY, shown_state, state_of
from devenv.components.enrollment.ironic_states import SECONDS_PER_ROUND
from devenv.core import Registrar
from devenv.engine import scope, wait_for
from devenv.errors import DevenvError
from devenv.model.nodes import Node

# BMO takes such an answer for a passing fault: it retries for ever, and leaves the host's status without an error.
REFUSAL = re.compile(r"failed to (register|update) .*but got 400")
SECONDS_BETWEEN_LOOKS_AT_THE_LOG = 5


class AvailabilityWait:
    def __init__(self, registrar: Registrar, nodes: Sequence[Node], operator_log: Callable[[], str]) -> None:
        self._registrar, self._platform = registrar, registrar.platform
        self._nodes = nodes
        self._operator_log = operator_log
        self._old_lines = set(operator_log().splitlines())
        self._looked_at = time.monotonic()
        self._pending: dict[Node, Object] = {}

    def wait(self, operator_runs: Callable[[], bool]) -> None:
        timeout = SECONDS_PER_ROUND * (1 + len(self._nodes) // min(self._platform.nodes_in_flight, 20))
        fact, interval = "BMO to make the hosts available", min(0.3 + len(self._nodes) / 100, 5)
        wait_for(fact, self._are_done, timeout=timeout, interval=interval, alive=operator_runs, evidence=self._evidence)

    def _are_done(self) -> bool:
        found = self._registrar.hosts()
        mine = {node: found.get(node.name, {}) for node in self._nodes}
        scope.states({node.name: shown_state(host) for node, host in mine.items()})
        self._pending = {node: host for node, host in mine.items() if state_of(host) in ON_THE_WAY}
        for node, host in self._pending.items():
            if message := status_of(host).get("errorMessage"):
                console = self._platform.console_tail(node)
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
        console = self._platform.console_tail
        lines = [f"{node.name} is `{shown_state(host)}`. {console(node)}" for node, host in stuck]
        ending = [f"  {line[:400]}" for line in self._operator_log().splitlines()[-10:]]
        return "\n".join([*lines, "The end of BMO's log:", *ending])


def _error_in(line: str) -> str:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str(json.loads(line)["error"])
    return line
