"""Waiting until BMO has brought the hosts to rest, and saying why when it cannot."""

import contextlib
import json
import re
import time
from collections.abc import Callable
from dataclasses import replace

from devenv.backends.kube import Object
from devenv.components.enrollment import outcome, stalls
from devenv.components.enrollment.host_status import ErrorWatch, awaits_power
from devenv.components.enrollment.nudging import Nudger
from devenv.components.enrollment.placement import Placement
from devenv.components.enrollment.wait_ironic import SECONDS_PER_ROUND
from devenv.core import Registrar
from devenv.core.conditions import Condition
from devenv.engine import scope, wait_for
from devenv.errors import DevenvError

# BMO takes such an answer for a passing fault: it retries for ever, and leaves the host's status without an error.
REFUSAL = re.compile(r"failed to (register|update) .*but got 400")
SECONDS_BETWEEN_LOOKS_AT_THE_LOG = 5
MOST_NUDGED = 40


class BmoWait:
    """`errors` knows the errors that the hosts had before this run asked BMO to try again."""

    def __init__(self, registrar: Registrar, errors: ErrorWatch, operator_log: Callable[[], str]) -> None:
        self._registrar, self._errors, self._operator_log = registrar, errors, operator_log
        self._old_lines = set(operator_log().splitlines())
        self._looked_at = time.monotonic()
        self._nudger = Nudger(registrar.kubernetes, registrar.ironic)
        self._pending: list[Condition] = []
        self._failed: dict[str, Condition] = {}

    def wait(self, operator_runs: Callable[[], bool]) -> None:
        count, in_flight = len(self._registrar.nodes), min(self._registrar.platform.nodes_in_flight, 20)
        limits = {"timeout": SECONDS_PER_ROUND * (1 + count // in_flight), "interval": min(0.3 + count / 100, 5)}
        with outcome.advising(self._registrar, lambda: [*self._failed.values(), *self._pending]):
            fact = "BMO to make the hosts available"
            wait_for(fact, self._are_at_rest, alive=operator_runs, evidence=self._evidence, **limits)
        if self._failed:
            raise self._failure(list(self._failed.values()))

    def _are_at_rest(self) -> bool:
        placement = Placement.of(self._registrar)
        names = [node.name for node in self._registrar.nodes]
        if gone := [name for name in names if name not in placement.hosts]:
            raise DevenvError(f"the BareMetalHost {gone[0]} was deleted just now", hint="Run `devenv up`.")
        now = {name: placement.condition(name) for name in names}
        scope.states({name: condition.state for name, condition in now.items()})
        self._pending = []
        for name, condition in now.items():
            host = placement.hosts[name]
            has_failed = self._errors.has_failed(host)
            # BMO clears a power error as it tries again, before it knows the result.
            if condition.is_ready and (condition.claim or not (self._errors.had_one(host) and awaits_power(host))):
                self._failed.pop(name, None)
            elif has_failed:
                self._failed[name] = condition
            elif name not in self._failed:
                self._pending.append(condition)
        if time.monotonic() - self._looked_at > SECONDS_BETWEEN_LOOKS_AT_THE_LOG:
            self._looked_at = time.monotonic()
            self._raise_refusal([one.name for one in self._pending if one.state == "registering"])
            pending = {one.name: placement.hosts[one.name] for one in self._pending}
            for name, reason in stalls.of_hosts(self._registrar, pending).items():
                self._failed[name] = replace(now[name], error=reason)
        self._nudge({one.name: placement.hosts[one.name] for one in self._pending if not one.error})
        return not self._pending

    def _nudge(self, pending: dict[str, Object]) -> None:
        """With many hosts BMO is never idle, and asking Ironic would only take time from both."""
        if len(self._registrar.nodes) <= MOST_NUDGED:
            self._nudger.tell(pending, self._nudger.nodes_of(pending))

    def _raise_refusal(self, registering: list[str]) -> None:
        for line in self._operator_log().splitlines() if registering else ():
            if line in self._old_lines or not REFUSAL.search(line):
                continue
            for name in registering:
                if f'"{name}"' in line:
                    raise DevenvError(
                        f"{name} stays `registering`, because Ironic refuses it. BMO says:\n  {_error_in(line)}",
                        hint="Ironic must enable every interface that BMO names for this kind of BMC.",
                    )

    def _failure(self, stuck: list[Condition]) -> DevenvError:
        lines = [
            f"{one.name} has a {one.state}: {one.error}" if "error" in one.state else one.describe() for one in stuck
        ]
        return outcome.failure(self._registrar, stuck, lines)

    def _evidence(self) -> str:
        ending = [f"  {line[:400]}" for line in self._operator_log().splitlines()[-10:]]
        stuck = self._failure([*self._failed.values(), *self._pending]).message
        return "\n".join([stuck, "The end of BMO's log:", *ending])


def _error_in(line: str) -> str:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str(json.loads(line)["error"])
    return line
