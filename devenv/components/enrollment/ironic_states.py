"""Without the Bare Metal Operator, devenv itself takes the nodes through Ironic to `available`."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import takewhile

from devenv.backends.ironic_api import IronicApi, IronicNode
from devenv.core import Context, Platform
from devenv.engine import Change, Together, scope, wait_for
from devenv.errors import DevenvError
from devenv.model import hosts
from devenv.model.nodes import Node

REVISION = "devenv_revision"
FIELDS = ("inspection_finished_at", "extra")
WAITING_FOR_AGENT = {"inspect wait", "clean wait"}
FAILED = {"inspect failed", "clean failed"}
ON_THE_WAY = {"enroll", "verifying", "manageable", "inspecting", "cleaning", *WAITING_FOR_AGENT, *FAILED}
UNDEPLOYED = {"available", *ON_THE_WAY}
SECONDS_PER_ROUND = 900
SECONDS_FOR_A_HEARTBEAT = 30


def removal(ironic: IronicApi, names: Iterable[str]) -> Together:
    return Together((Change("remove", f"Ironic node {name}", partial(ironic.delete_node, name)) for name in names), 4)


class Enrollment:
    """Asks for each node's next transition until none is on the way. A failure is retried only if it is an old one."""

    def __init__(self, context: Context, ironic: IronicApi, platform: Platform, nodes: Sequence[Node]) -> None:
        self.lab, self.ironic, self.platform = context.lab, ironic, platform
        self._nodes = nodes
        self._console = platform.console_tail
        self._finished: dict[str, IronicNode] = {}
        self._asked: dict[str, set[str]] = {}
        self._inspected_at: dict[str, float] = {}

    def run(self) -> None:
        self._abort_the_stranded()
        in_flight = self.platform.nodes_in_flight
        timeout = SECONDS_PER_ROUND * (1 + len(self._nodes) // in_flight)
        interval = min(0.3 + min(len(self._nodes), in_flight) / 50, 3)
        wait_for("the nodes to be available", self._advance, timeout=timeout, interval=interval, evidence=self._stuck)

    def _abort_the_stranded(self) -> None:
        """After a reboot, Ironic would wait half an hour for the agent of a node that is off."""
        ironic, power = self.ironic, self.platform.power()
        for name, found in ironic.nodes().items():
            if found["provision_state"] in WAITING_FOR_AGENT and power.get(name) == "off":
                ironic.move(name, "abort")

    def _advance(self) -> bool:
        found = self._look()
        states = {node.name: found.get(node.name, {}).get("provision_state", "queued") for node in self.lab.nodes}
        scope.states(states)
        pending = [node for node in self._nodes if states[node.name] in {"queued", *ON_THE_WAY}]
        in_flight = pending[: self.platform.nodes_in_flight]
        scope.in_parallel(lambda node: self._step(node, found.get(node.name)), in_flight, limit=4)
        return not pending

    def _look(self) -> dict[str, IronicNode]:
        """Ironic is not asked again for its oldest nodes once they are done, or a lab's cost would be quadratic."""
        newest = next(reversed(self._finished.values()), {"uuid": ""})
        rest = self.ironic.nodes(FIELDS, after=newest["uuid"])
        self._finished |= takewhile(lambda item: item[1]["provision_state"] not in ON_THE_WAY, rest.items())
        return self._finished | rest

    def _step(self, node: Node, found: IronicNode | None) -> None:
        asked = self._asked.setdefault(node.name, set())
        if found is None:
            self.ironic.create_node(hosts.ironic_node(self.lab, node) | {"extra": {REVISION: self.lab.revision(node)}})
        elif found["reservation"] or (verb := self._next_verb(found)) is None:
            return
        elif verb in asked or (found["provision_state"] in FAILED and asked):
            raise self._failure(node, found)
        elif verb != "provide" or self._agent_has_called(node):
            self._prepare(node, found, verb)
            self.ironic.move(node.uuid, verb)
            asked.add(verb)

    def _prepare(self, node: Node, found: IronicNode, verb: str) -> None:
        ironic = self.ironic
        if verb == "inspect" and node.mac not in ironic.port_addresses(node.uuid):
            ironic.create_port(node.uuid, node.mac)
        if found["provision_state"] == "clean failed":
            ironic.end_maintenance(node.uuid)
            # Ironic has forgotten the agent's token, but soon after an inspection it would still wait for that agent.
            ironic.power_off(node.uuid)

    def _next_verb(self, found: IronicNode) -> str | None:
        if found["provision_state"] in {"enroll", *FAILED}:
            return "manage"
        if found["provision_state"] == "manageable":
            return "provide" if found["inspection_finished_at"] else "inspect"
        return None

    def _agent_has_called(self, node: Node) -> bool:
        """Until the agent's first heartbeat, Ironic would not trust it to clean, and would boot the node again."""
        if not self.lab.settings.ironic_fast_track or "inspect" not in self._asked[node.name]:
            return True
        waited = time.monotonic() - self._inspected_at.setdefault(node.name, time.monotonic())
        return waited > SECONDS_FOR_A_HEARTBEAT or "agent_url" in self.ironic.node(node.uuid)["driver_internal_info"]

    def _failure(self, node: Node, found: IronicNode) -> DevenvError:
        verdict = f"{node.name} is `{found['provision_state']}` in Ironic: {found['last_error']}"
        return DevenvError(
            f"{verdict}\n{self._console(node)}".strip(),
            hint="See `devenv logs ironic`. Running `devenv up` again retries the node.",
        )

    def _stuck(self) -> str:
        found = self.ironic.nodes()
        stuck = [node for node in self._nodes if found.get(node.name, {}).get("provision_state") in ON_THE_WAY]
        return "\n".join(f"{n.name} is `{found[n.name]['provision_state']}`. {self._console(n)}" for n in stuck[:3])
