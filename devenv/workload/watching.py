"""Following BareMetalHosts while BMO writes to them or wipes them."""

import contextlib
import time
from collections.abc import Iterable, Sequence

from devenv.backends.kube import Object, status_of
from devenv.components.enrollment.host_status import ironic_name, shown_state, state_of
from devenv.core import Assembly, OnLab
from devenv.engine import NotYetError, scope
from devenv.errors import DevenvError, UsageError

NUDGED = "devenv.metal3.io/nudged"
BUSY = {"provisioning", "deprovisioning"}


def require_controllers(assembly: Assembly, names: Sequence[str]) -> None:
    """One that is stopped counts, since it may be running in the user's debugger."""
    known = {controller["name"] for controller in assembly.registrar.controllers()}
    if missing := [name for name in names if name not in known]:
        raise UsageError(f"the lab runs no {', '.join(missing)}", hint="Run `devenv up --controllers all`.")


def nudge(assembly: Assembly, item: Object) -> None:
    """Any new annotation makes an object's controller look at it now."""
    with contextlib.suppress(DevenvError):  # It looks by itself sooner or later.
        assembly.kubernetes.patch(item, {"metadata": {"annotations": {NUDGED: f"{time.time():.3f}"}}})


class HostWatch(OnLab):
    """Errors that the hosts had `before` are not this run's."""

    def __init__(self, assembly: Assembly, before: Iterable[Object]) -> None:
        super().__init__(assembly)
        self._old_errors = {_error_of(host) for host in before}
        self._seen: dict[str, object] = {}

    def look(self, hosts: Sequence[Object], *, hint: str) -> None:
        for host in hosts:
            if status_of(host).get("errorMessage") and _error_of(host) not in self._old_errors:
                raise DevenvError(self._verdict(host), hint=f"See `devenv logs ironic`. {hint}")
        self._nudge([host for host in hosts if state_of(host) in BUSY or _awaits_power(host)])

    def _verdict(self, host: Object) -> str:
        name = host["metadata"]["name"]
        consoles = [self.assembly.platform.console_tail(node) for node in self.lab.nodes if node.name == name]
        return "\n".join([f"{name} has a {shown_state(host)}: {status_of(host)['errorMessage']}", *consoles]).strip()

    def _nudge(self, hosts: Sequence[Object]) -> None:
        """BMO asks Ironic every ten seconds, which is most of a fake node's time. We tell it when there is news."""
        try:
            nodes = self.ironic.nodes(["target_power_state", "provision_updated_at"]) if hosts else {}
        except NotYetError:
            return
        news = []
        for host in hosts:
            name = ironic_name(host["metadata"]["namespace"], host["metadata"]["name"])
            node = nodes.get(name)
            if not node or node["reservation"] or node["target_provision_state"] or node["target_power_state"]:
                continue
            if self._seen.get(name) != (now := (node["provision_updated_at"], node["power_state"])):
                self._seen[name] = now
                news.append(host)
        scope.in_parallel(lambda host: nudge(self.assembly, host), news)


def _error_of(host: Object) -> tuple[object, ...]:
    status = status_of(host)
    return host["metadata"]["name"], status.get("errorMessage"), status.get("errorCount")


def _awaits_power(host: Object) -> bool:
    return bool(host["spec"].get("online") != status_of(host).get("poweredOn"))
