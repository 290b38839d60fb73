"""All simulated nodes."""

from collections.abc import Iterable

from devenv.fake.agent import Agent
from devenv.fake.config import NodeSpec, SimulatorConfig
from devenv.fake.downloads import Downloads
from devenv.fake.ironic_client import IronicClient
from devenv.fake.node import Node
from devenv.fake.state import AgentState, NodeState, StateFile


class Fleet:
    def __init__(self, config: SimulatorConfig, store: StateFile, ironic: IronicClient, downloads: Downloads) -> None:
        self._config = config
        self._store = store
        self._ironic = ironic
        self._downloads = downloads
        self.by_uuid: dict[str, Node] = {}
        self.by_name: dict[str, Node] = {}

    def converge(self, specs: Iterable[NodeSpec]) -> None:
        """Make the fleet consist of these nodes. A node whose UUID is already known keeps its state."""
        wanted = {spec.uuid: spec for spec in specs}
        for uuid in self.by_uuid.keys() - wanted.keys():
            self.by_uuid[uuid].stop_agent()
        self.by_uuid = {uuid: self.by_uuid.get(uuid) or self._start(spec) for uuid, spec in wanted.items()}
        for uuid, node in self.by_uuid.items():
            node.take_hardware(wanted[uuid])
            for fault in node.state.faults.values():
                fault.node = node.spec.name
        self.by_name = {node.spec.name: node for node in self.by_uuid.values()}
        self._store.state.nodes = {uuid: node.state for uuid, node in self.by_uuid.items()}
        self._store.save()

    def stop(self) -> None:
        for node in self.by_uuid.values():
            node.stop_agent()
        self._store.save()

    def _start(self, spec: NodeSpec) -> Node:
        state = self._store.state.nodes.get(spec.uuid) or NodeState()
        node = Node(spec, state, self._store.changed, self._run_agent)
        node.start_agent()
        return node

    async def _run_agent(self, node: Node, state: AgentState) -> None:
        await Agent(node, state, self._config, self._ironic, self._downloads).run()
