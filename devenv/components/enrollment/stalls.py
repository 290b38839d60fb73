"""Ironic waits half an hour or more for an agent, even for one that will never call."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime

from devenv.backends.ironic_api import IronicApi, IronicNode
from devenv.backends.kube import Object
from devenv.components.enrollment.host_status import ironic_name_of
from devenv.components.enrollment.states import row_of
from devenv.core import Platform, Registrar

SECONDS_BETWEEN_LOOKS = 4


def stalled(ironic: IronicApi, platform: Platform, nodes: Mapping[str, IronicNode]) -> dict[str, str]:
    """Those of the nodes whose agents will not call, each with the reason. The keys are the lab's names for them."""
    waiting = {name: node for name, node in nodes.items() if row_of(node).awaits_agent}
    power, reasons = platform.power() if waiting else {}, {}
    for name, node in waiting.items():
        # Each heartbeat renews this time.
        since = datetime.fromisoformat(node["provision_updated_at"] or datetime.now(UTC).isoformat())
        if (silence := (datetime.now(UTC) - since).total_seconds()) > platform.seconds_for_an_agent:
            reasons[name] = f"its agent has not called Ironic for {silence:.0f} s"
        elif power.get(name) == "off" and _has_not_moved(ironic, node):
            reasons[name] = "Ironic waits for the agent, but the node is off"
    return reasons


def of_hosts(registrar: Registrar, hosts: Mapping[str, Object]) -> dict[str, str]:
    """The same for BareMetalHosts, which are given by node name."""
    found = registrar.ironic.nodes_in_reach() if hosts else {}
    nodes = {name: found[ironic_name_of(host)] for name, host in hosts.items() if ironic_name_of(host) in found}
    return stalled(registrar.ironic, registrar.platform, nodes)


def _has_not_moved(ironic: IronicApi, before: IronicNode) -> bool:
    """The node may have been switched off because its work ended while we asked for its power."""
    now = ironic.node(before["uuid"])
    return not now["reservation"] and all(
        now[key] == before[key] for key in ("provision_state", "provision_updated_at")
    )


class Watch:
    """`stalled` for a loop. It looks only now and then, since asking for the nodes' power can be slow."""

    def __init__(self, ironic: IronicApi, platform: Platform) -> None:
        self._ironic, self._platform, self._looked_at = ironic, platform, time.monotonic()

    def look(self, nodes: Mapping[str, IronicNode]) -> dict[str, str]:
        if time.monotonic() - self._looked_at < SECONDS_BETWEEN_LOOKS:
            return {}
        self._looked_at = time.monotonic()
        return stalled(self._ironic, self._platform, nodes)
