"""Without the Bare Metal Operator, devenv itself takes the nodes through Ironic to `available`."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from devenv.backends.ironic_api import IronicApi, IronicNode
from devenv.components.enrollment import outcome, stalls
from devenv.components.enrollment.states import of_ironic_node, row_of
from devenv.core import Registrar, facts
from devenv.core.conditions import Condition
from devenv.engine import Change, Together, scope, wait_for
from devenv.errors import DevenvError
from devenv.model import hosts
from devenv.model.lab import LabSpec
from devenv.model.nodes import Node

REVISION = "devenv_revision"
FIELDS = ("inspection_finished_at", "extra")
SECONDS_PER_ROUND = 900
SECONDS_FOR_A_HEARTBEAT = 30


def by_node_name(lab: LabSpec, found: Mapping[str, IronicNode]) -> dict[str, IronicNode]:
    """A node that the user has renamed in Ironic is known by its UUID."""
    names = {node.uuid: node.name for node in lab.nodes}
    return {names.get(node["uuid"], name): node for name, node in found.items()}


def is_outdated(lab: LabSpec, node: Node, found: IronicNode) -> bool:
    """The node's hardware or its BMC has changed since it was enrolled."""
    revision = lab.revision(node)
    return bool(found["extra"].get(REVISION, revision) != revision)


def removal(ironic: IronicApi, nodes: Mapping[str, IronicNode], names: Iterable[str]) -> Together:
    remove = ironic.delete_node
    return Together(
        (Change("remove", f"Ironic node {name}", partial(remove, nodes[name]["uuid"])) for name in names), 4
    )


def send(ironic: IronicApi, found: IronicNode, verb: str) -> None:
    """Ask for a transition, and first remove what would stand in its way."""
    if found["maintenance"]:
        ironic.end_maintenance(found["uuid"])
    if found["provision_state"] == "clean failed":
        # Ironic has forgotten the agent's token, but soon after an inspection it would still wait for that agent.
        ironic.power_off(found["uuid"])
    ironic.move(found["uuid"], verb)


class Enrollment:
    """Asks for each node's next transition until all are at rest. A failure is retried only if it is an old one."""

    def __init__(self, registrar: Registrar, nodes: Sequence[Node]) -> None:
        self._registrar, self._nodes = registrar, nodes
        self.lab, self.ironic, self.platform = registrar.lab, registrar.ironic, registrar.platform
        self._stalls = stalls.Watch(self.ironic, self.platform)
        self._finished: dict[str, IronicNode] = {}
        self._asked: dict[str, set[str]] = {}
        self._inspected_at: dict[str, float] = {}
        self._pending: list[Condition] = []
        self._failed: dict[str, Condition] = {}

    def run(self) -> None:
        in_flight = self.platform.nodes_in_flight
        timeout = SECONDS_PER_ROUND * (1 + len(self._nodes) // in_flight)
        interval = min(0.3 + min(len(self._nodes), in_flight) / 50, 3)
        with outcome.advising(self._registrar, lambda: [*self._failed.values(), *self._pending]):
            wait_for(
                "the nodes to be available", self._advance, timeout=timeout, interval=interval, evidence=self._stuck
            )
        if self._failed:
            raise self._failure(list(self._failed.values()))

    def _advance(self) -> bool:
        found = self._look()
        scope.states({node.name: found.get(node.name, {}).get("provision_state", "queued") for node in self.lab.nodes})
        now = {name: of_ironic_node(name, node) for name, node in found.items()}
        unready = [node for node in self._nodes if node.name not in now or not now[node.name].is_ready]
        self._failed = {node.name: self._failed[node.name] for node in unready if node.name in self._failed}
        pending = [node for node in unready if node.name not in self._failed]
        self._pending = [now[node.name] for node in pending if node.name in now]
        for name, reason in self._stalls.look({one.name: found[one.name] for one in self._pending}).items():
            self._failed[name] = replace(now[name], error=reason)
        in_flight = pending[: self.platform.nodes_in_flight]
        scope.in_parallel(lambda node: self._step(node, found.get(node.name)), in_flight, limit=4)
        return not pending

    def _look(self) -> dict[str, IronicNode]:
        """Ironic is not asked again for its oldest nodes once they are done, or a lab's cost would be quadratic."""
        newest = next(reversed(self._finished.values()), {"uuid": ""})
        rest = by_node_name(self.lab, self.ironic.nodes(FIELDS, after=newest["uuid"]))
        self._finished |= takewhile(lambda item: of_ironic_node(*item).is_ready, rest.items())
        return self._finished | rest

    def _step(self, node: Node, found: IronicNode | None) -> None:
        is_old = node.name not in self._asked
        if found is None:
            self.ironic.create_node(hosts.ironic_node(self.lab, node) | {"extra": {REVISION: self.lab.revision(node)}})
            self._asked[node.name] = set()
            if self.platform.hides_its_disks:  # At once, since the run may fail on another node.
                self._registrar.ledger.update(facts.ENROLLED, lambda names: sorted({*names, node.name}))
        elif not found["reservation"]:
            row, asked = row_of(found), self._asked.setdefault(node.name, set())
            verb = "inspect" if row.up == "provide" and not found["inspection_finished_at"] else row.up
            if verb in asked or (row.has_failed and not (verb and is_old)):
                self._failed[node.name] = of_ironic_node(node.name, found)
            elif verb and (verb != "provide" or self._agent_has_called(node.name, found)):
                self._prepare(node, found, verb, is_retry=is_old and bool(found["last_error"]))
                send(self.ironic, found, verb)
                asked.add(verb)

    def _prepare(self, node: Node, found: IronicNode, verb: str, *, is_retry: bool) -> None:
        ironic, uuid = self.ironic, found["uuid"]
        if is_retry:  # An edit may have caused the failure.
            ironic.update_node(uuid, {f"driver_info/{key}": it for key, it in hosts.ironic_driver_info(node).items()})
        if verb == "inspect" and node.mac not in ironic.port_addresses(uuid):
            ironic.create_port(uuid, node.mac)

    def _agent_has_called(self, name: str, found: IronicNode) -> bool:
        """Until the agent's first heartbeat, Ironic would not trust it to clean, and would boot the node again."""
        if not self.lab.settings.ironic_fast_track or "inspect" not in self._asked[name]:
            return True
        waited = time.monotonic() - self._inspected_at.setdefault(name, time.monotonic())
        return (
            waited > SECONDS_FOR_A_HEARTBEAT or "agent_url" in self.ironic.node(found["uuid"])["driver_internal_info"]
        )

    def _failure(self, stuck: Sequence[Condition]) -> DevenvError:
        lines = [f"{one.name} is `{one.state}` in Ironic: {one.error}".removesuffix(": ") for one in stuck]
        return outcome.failure(self._registrar, stuck, lines)

    def _stuck(self) -> str:
        return self._failure([*self._failed.values(), *self._pending]).message
