"""Which BareMetalHost is which node's. The user may have moved or renamed a host, which keeps its MAC address."""

from collections import defaultdict
from collections.abc import Sequence

from devenv.backends.kube import DIGEST, NotServedError, Object, annotations, is_leaving, labels_of
from devenv.components.enrollment import states
from devenv.core import Context, Registrar, facts
from devenv.core.conditions import Condition
from devenv.engine import NotYetError
from devenv.model.hosts import HOST_API

LAB_LABEL = "devenv.metal3.io/lab"


def is_ours(context: Context, item: Object) -> bool:
    """The lab applied it, or the object that it is a copy of."""
    return labels_of(item).get(LAB_LABEL) == context.label and DIGEST in annotations(item)


def place_of(item: Object) -> tuple[str, str]:
    return item["metadata"]["namespace"], item["metadata"]["name"]


class Placement:
    """`hosts` has the host of each node that has one. `surplus` are the lab's other hosts, which `up` removes."""

    def __init__(self, context: Context, found: Sequence[Object]) -> None:
        self._namespace = context.settings.namespace
        # After a change of NAMESPACE, the hosts in the earlier namespace are not where the user has put them.
        earlier = {context.ledger.get(facts.HOSTS_NAMESPACE)} - {self._namespace}
        by_place, by_mac = {place_of(host): host for host in found}, defaultdict(list)
        for host in found:
            if not (is_ours(context, host) and place_of(host)[0] in earlier):
                by_mac[(host.get("spec") or {}).get("bootMACAddress", "").lower()].append(host)
        homes = {(self._namespace, node.name) for node in context.lab.nodes}
        self.hosts: dict[str, Object] = {}
        for node in context.lab.nodes:
            home = [by_place[place]] if (place := (self._namespace, node.name)) in by_place else []
            away = [host for host in by_mac[node.mac.lower()] if place_of(host) not in homes]
            if candidates := sorted(home + away, key=is_leaving):
                self.hosts[node.name] = candidates[0]
        self.at_home = {name: by_place[namespace, name] for namespace, name in homes & by_place.keys()}
        kept = homes | set(map(place_of, self.hosts.values()))
        twins = {place_of(host) for node in context.lab.nodes for host in by_mac[node.mac.lower()]}
        self.surplus = [host for host in found if is_ours(context, host) and place_of(host) not in kept | twins]

    @classmethod
    def of(cls, registrar: Registrar) -> "Placement":
        """Raises NotYetError if Kubernetes cannot be asked."""
        try:
            return cls(registrar.context, registrar.kubernetes.items(HOST_API, "BareMetalHost"))
        except NotServedError:
            return cls(registrar.context, [])

    @classmethod
    def in_reach(cls, registrar: Registrar) -> "Placement":
        """For a step, which in a plan may have no Kubernetes to ask."""
        try:
            return cls.of(registrar)
        except NotYetError:
            return cls(registrar.context, [])

    def is_moved(self, name: str) -> bool:
        return name in self.hosts and place_of(self.hosts[name]) != (self._namespace, name)

    def condition(self, name: str) -> Condition:
        return states.of_host(name, self.hosts[name], moved=self.is_moved(name))

    def conditions(self) -> dict[str, Condition]:
        return {name: self.condition(name) for name in self.hosts}
