"""`wait`: until hosts have reached a state. It takes no lock, and changes nothing."""

import difflib
import time
from collections.abc import Sequence

from devenv.components.enrollment import states
from devenv.core import Assembly, facts
from devenv.core.conditions import Condition, Stage
from devenv.documents import SCHEMA, Reached
from devenv.engine import NotYetError, Question, Step, Wait, only, scope, wait_for
from devenv.engine.lines import describe_states
from devenv.errors import DevenvError, UsageError
from devenv.workflows import load, running
from devenv.workflows.health import SECONDS_FOR_A_REPORT
from devenv.workflows.target import Target

STEP = "wait"
USUAL_SECONDS = 600
SECONDS_BETWEEN_LOOKS = 0.2
NODES_IN_A_SECOND = 200  # Of a large lab, a look takes time from Ironic or BMO.
# BMO leaves a host's error in place for a moment after the host has lost the image that caused it.
SECONDS_FOR_AN_OLD_ERROR = 30
FAILED, UNREGISTERED = "failed", "unregistered"
# So that one script serves labs with BMO and without.
SAME_STATE = {"provisioned": "active", "active": "provisioned"}
AT_REST = {"available": Stage.FREE, "provisioned": Stage.DEPLOYED}


def wait(target: Target, nodes: Sequence[str], state: str, *, timeout: float = USUAL_SECONDS) -> Reached:
    if not nodes or timeout < 0:
        raise UsageError("wait needs at least one node, and a timeout that is not negative")
    assembly = load.existing(target)
    names = list(dict.fromkeys(assembly.lab.node(name).name for name in nodes))
    waiting = Waiting(target, assembly, names, _state_named(assembly, state))
    interval = max(SECONDS_BETWEEN_LOOKS, len(assembly.lab.nodes) / NODES_IN_A_SECOND)
    fact = f"{names[0] if len(names) == 1 else f'{len(names)} hosts'} to be `{waiting.goal}`"
    work = only(Wait(wait_for, fact, waiting.is_over, timeout=timeout, interval=interval))
    running.run(target, assembly.lab, [Step(STEP, "verify", work, timeout=float("inf"))], logged=False)
    return Reached(schema=SCHEMA, nodes=[{"name": name, "state": waiting.reached[name]} for name in names])


def _state_named(assembly: Assembly, typed: str) -> str:
    """A dash may take the place of a space, which spares the quotes."""
    has_bmo = assembly.registrar.hosts_hold_the_state
    known = [*filter(None, [*states.BMO, *states.BMO_ERRORS] if has_bmo else states.IRONIC), FAILED, UNREGISTERED]
    spellings = {state.replace(" ", "-"): state for state in known}
    word = typed.lower().replace(" ", "-")
    if found := spellings.get(word) or spellings.get(SAME_STATE.get(word, "")):
        return found
    guess = "".join(f"Did you mean {close}? " for close in difflib.get_close_matches(word, spellings, 1))
    raise UsageError(
        f"{'BMO' if has_bmo else 'Ironic'} has no state {typed}", hint=f"{guess}The states are: {', '.join(spellings)}."
    )


class Waiting:
    """A host counts from the first look that finds it in the state, whatever it does afterwards."""

    def __init__(self, target: Target, assembly: Assembly, names: Sequence[str], goal: str) -> None:
        self._target, self._registrar, self._names, self.goal = target, assembly.registrar, names, goal
        self._old_errors: dict[str, str] | None = None
        self._began = time.monotonic()
        self.reached: dict[str, str] = {}

    def is_over(self) -> bool:
        hosts = self._look()
        if self._old_errors is None:
            self._old_errors = {name: host.error for name, host in hosts.items() if self._is_recovering(host)}
        scope.states({name: host.state for name, host in hosts.items()})
        self.reached |= {name: host.state for name, host in hosts.items() if self._has_arrived(host)}
        pending = [host for name, host in hosts.items() if name not in self.reached]
        if failed := list(filter(self._has_failed, pending)):
            why = "\n".join(host.describe() for host in failed)
            raise DevenvError(why, hint=f"`devenv trace {failed[0].name}` shows how it came to that.")
        if pending:
            raise NotYetError(describe_states({host.name: f"is `{host.state}`" for host in pending}))
        return True

    def _look(self) -> dict[str, Condition]:
        """Whatever goes wrong with an API may be a restart, and so is no reason to stop."""
        if not facts.is_up(facts.read_ledger(self._target.state_folder)):
            raise DevenvError(f"lab {self._target.lab} is down", hint="Run `devenv up`.")
        question = Question(self._registrar.conditions, SECONDS_FOR_A_REPORT)
        if error := question.failure():
            raise NotYetError(error.message) from error
        found = question.answer()
        return {name: found.get(name) or Condition(name, UNREGISTERED, Stage.ENROLLING) for name in self._names}

    def _is_recovering(self, host: Condition) -> bool:
        return self._registrar.hosts_hold_the_state and host.stage in (Stage.WIPING, Stage.LEAVING)

    def _has_arrived(self, host: Condition) -> bool:
        """BMO's status lags behind the spec: a host that has just been given an image still says `available`."""
        if self.goal == FAILED:
            return self._has_failed(host)
        is_leaving_it = self.goal in AT_REST and host.stage not in (AT_REST[self.goal], Stage.THEIRS)
        return host.state == self.goal and not is_leaving_it

    def _has_failed(self, host: Condition) -> bool:
        is_old = (self._old_errors or {}).get(host.name) == host.error
        if is_old and time.monotonic() - self._began < SECONDS_FOR_AN_OLD_ERROR:
            return False
        row = None if self._registrar.hosts_hold_the_state else states.IRONIC.get(host.state)
        return bool(host.error or (row and row.has_failed))
