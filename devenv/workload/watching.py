"""Following BareMetalHosts while BMO writes to them or wipes them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from devenv.backends.kube import KubernetesError, Object
from devenv.components.enrollment import outcome, stalls, states
from devenv.components.enrollment.detach_and_delete import forget_node
from devenv.components.enrollment.host_status import ErrorWatch, awaits_power, state_of
from devenv.components.enrollment.nudging import Nudger
from devenv.core import Assembly, OnLab, facts
from devenv.core.conditions import Condition
from devenv.engine import NotYetError
from devenv.errors import DevenvError, UsageError

BUSY = {"provisioning", "deprovisioning"}


def require_controllers(assembly: Assembly, names: Sequence[str]) -> None:
    """One that is stopped counts, since it may be running in the user's debugger."""
    known = {controller["name"] for controller in assembly.registrar.controllers()}
    if missing := [name for name in names if name not in known]:
        raise UsageError(f"the lab runs no {', '.join(missing)}", hint="Run `devenv up --controllers all`.")


def require_up(assembly: Assembly) -> None:
    """For a wait during which the lab is not locked."""
    if not facts.is_up(facts.read_ledger(assembly.ledger.folder)):
        raise DevenvError(f"lab {assembly.lab.name} has been taken down")


def despite_restarts(probe: Callable[[], bool]) -> bool:
    """Kubernetes cannot convert a controller's objects while `reload` restarts that controller."""
    try:
        return probe()
    except KubernetesError as error:
        if error.status < 500:
            raise
        raise NotYetError(error.message) from error


class HostWatch(OnLab):
    """A host gets one more attempt after an error that it had `before`, and one after a stall.

    `last` is the command that ends the way out for a host that fails.
    """

    def __init__(self, assembly: Assembly, before: Iterable[Object], last: str = "devenv up") -> None:
        super().__init__(assembly)
        self._errors, self._stalls = ErrorWatch(before), stalls.Watch(assembly.ironic, assembly.platform)
        self._last = last
        self._nudger = Nudger(assembly.kubernetes, assembly.ironic)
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
            nodes = self._nudger.nodes_of(busy)
        except NotYetError:
            return
        for name, reason in self._stalls.look(nodes).items():
            if name in self._restarted:
                raise self._failure(now[name], replace(now[name], error=reason).describe())
            self._restarted.add(name)
            forget_node(self.ironic, named[name])
        self._nudger.tell(busy, nodes)

    def _failure(self, host: Condition, verdict: str) -> DevenvError:
        return outcome.failure(self.assembly.registrar, [host], [verdict], self._last)
