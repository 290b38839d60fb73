"""Following BareMetalHosts while BMO writes to them or wipes them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from devenv.backends.ironic_api import IronicNode
from devenv.backends.kube import Object
from devenv.components.enrollment import outcome, stalls, states
from devenv.components.enrollment.detach_and_delete import forget_node
from devenv.components.enrollment.host_status import ErrorWatch, awaits_power, ironic_name_of, state_of, try_again
from devenv.core import Assembly, OnLab
from devenv.core.conditions import Condition
from devenv.engine import NotYetError, scope
from devenv.errors import DevenvError, UsageError

BUSY = {"provisioning", "deprovisioning"}


def require_controllers(assembly: Assembly, names: Sequence[str]) -> None:
    """One that is stopped counts, since it may be running in the user's debugger."""
    known = {controller["name"] for controller in assembly.registrar.controllers()}
    if missing := [name for name in names if name not in known]:
        raise UsageError(f"the lab runs no {', '.join(missing)}", hint="Run `devenv up --controllers all`.")


class HostWatch(OnLab):
    """A host gets one more attempt after an error that it had `before`, and one after a stall.

    `last` is the command that ends the way out for a host that fails.
    """

    def __init__(self, assembly: Assembly, before: Iterable[Object], last: str = "devenv up") -> None:
        super().__init__(assembly)
        self._errors, self._stalls = ErrorWatch(before), stalls.Watch(assembly.ironic, assembly.platform)
        self._last = last
        self._seen: dict[str, object] = {}
        self._restarted: set[str] = set()

    def look(self, hosts: Sequence[Object]) -> None:
        named = {host["metadata"]["name"]: host for host in hosts}
        now = {name: states.of_host(name, host) for name, host in named.items()}
        for name, host in named.items():
            if now[name].claim:
                raise DevenvError(f"{now[name].summary()}, and so BMO does not act on it")
            if self._errors.has_failed(host):
                raise self._failure(now[name], f"{name} has a {now[name].state}: {now[name].error}")
        busy = {
            name: one for name, one in named.items() if state_of(one) in BUSY or awaits_power(one) or now[name].error
        }
        try:
            found = self.ironic.nodes(["target_power_state"]) if busy else {}
        except NotYetError:
            return
        nodes = {name: found[ironic_name_of(host)] for name, host in busy.items() if ironic_name_of(host) in found}
        for name, reason in self._stalls.look(nodes).items():
            if name in self._restarted:
                raise self._failure(now[name], replace(now[name], error=reason).describe())
            self._restarted.add(name)
            forget_node(self.ironic, named[name])
        news = [host for name, host in busy.items() if self._has_news(name, nodes.get(name))]
        scope.in_parallel(lambda host: try_again(self.kubernetes, self.ironic, host), news)

    def _has_news(self, name: str, node: IronicNode | None) -> bool:
        """BMO asks Ironic every ten seconds, which is most of a fake node's time. We tell it when there is news."""
        if node and (node["reservation"] or node["target_power_state"]):
            return False
        if node and node["target_provision_state"] and not states.row_of(node).has_failed:
            return False
        before, self._seen[name] = (
            self._seen.get(name, ""),
            node and (node["provision_updated_at"], node["power_state"]),
        )
        return before != self._seen[name]

    def _failure(self, host: Condition, verdict: str) -> DevenvError:
        return outcome.failure(self.assembly.registrar, [host], [verdict], self._last)
