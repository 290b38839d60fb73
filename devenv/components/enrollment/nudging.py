"""BMO asks Ironic only every ten or fifteen seconds, which is most of a fake node's time. We tell it of news."""

import time
from collections.abc import Mapping

from devenv.backends.ironic_api import IronicApi, IronicNode
from devenv.backends.kube import Kubernetes, Object
from devenv.components.enrollment import states
from devenv.components.enrollment.host_status import ironic_name_of, try_again
from devenv.engine import scope

# After many errors of its own, BMO puts even its next ordinary step off by minutes.
SECONDS_BEFORE_REMINDING = 15


class Nudger:
    def __init__(self, kubernetes: Kubernetes, ironic: IronicApi) -> None:
        self._kubernetes, self._ironic = kubernetes, ironic
        self._seen: dict[str, tuple[object, float]] = {}

    def nodes_of(self, hosts: Mapping[str, Object]) -> dict[str, IronicNode]:
        """By the same keys, for the hosts that have one. Raises NotYetError if Ironic cannot be asked."""
        found = self._ironic.nodes(["target_power_state"]) if hosts else {}
        return {name: found[ironic_name_of(host)] for name, host in hosts.items() if ironic_name_of(host) in found}

    def tell(self, hosts: Mapping[str, Object], nodes: Mapping[str, IronicNode]) -> None:
        """Make BMO look at each host whose node has come to rest since the last call."""
        news = [host for name, host in hosts.items() if self._has_news(name, nodes.get(name))]
        scope.in_parallel(lambda host: try_again(self._kubernetes, self._ironic, host), news)

    def _has_news(self, name: str, node: IronicNode | None) -> bool:
        if node and (node["reservation"] or node["target_power_state"]):
            return False
        if node and node["target_provision_state"] and not states.row_of(node).has_failed:
            return False
        now = node and (node["provision_updated_at"], node["power_state"])
        before, told_at = self._seen.get(name, ("", 0))
        if before == now and time.monotonic() - told_at < SECONDS_BEFORE_REMINDING:
            return False
        self._seen[name] = now, time.monotonic()
        return True
