"""Which BareMetalHost is which node's. The user may have moved or renamed a host, which keeps its MAC address."""

from collections import defaultdict
from collections.abc import Sequence

from devenv.backends.kube import DIGEST, Kubernetes, NotServedError, Object, annotations, is_leaving, labels_of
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


def hosts_in(kubernetes: Kubernetes, namespace: str = "") -> list[Object]:
    return kubernetes.items(HOST_API, "BareMetalHost", namespace)


def record_homes(context: Context) -> None:
    usual = context.settings.namespace
    others = {node.name: node.namespace for node in context.lab.nodes if node.namespace != usual}
    context.ledger.set_together((facts.HOSTS_NAMESPACE, usual), (facts.OTHER_NAMESPACES, others))


class Placement:
    """`hosts` has the host of each node that has one. `surplus` are the lab's other hosts, which `up` removes."""

    def __init__(self, context: Context, found: Sequence[Object]) -> None:
        nodes, ledger = context.lab.nodes, context.ledger
        self._homes = {node.name: (node.namespace, node.name) for node in nodes}
        usual, others = ledger.get(facts.HOSTS_NAMESPACE), ledger.get(facts.OTHER_NAMESPACES)
        spares = {node.name for node in nodes if node.is_spare}

        def is_left_over(host: Object) -> bool:
            """The lab put it there under earlier settings, so it is not where the user has put it."""
            namespace, name = place_of(host)
            was_home = namespace == others.get(name, usual) and is_ours(context, host)
            return was_home and (name in spares or namespace != self._homes.get(name, [context.settings.namespace])[0])

        by_place, by_mac = {place_of(host): host for host in found if not is_left_over(host)}, defaultdict(list)
        for host in by_place.values():
            by_mac[(host.get("spec") or {}).get("bootMACAddress", "").lower()].append(host)
        self.at_home = {name: by_place[home] for name, home in self._homes.items() if home in by_place}
        homes = set(self._homes.values())
        self.hosts: dict[str, Object] = {}
        for node in nodes:
            home = [self.at_home[node.name]] if node.name in self.at_home else []
            away = [host for host in by_mac[node.mac.lower()] if place_of(host) not in homes]
            if candidates := sorted(home + away, key=is_leaving):
                self.hosts[node.name] = candidates[0]
        twins = (host for node in nodes for host in by_mac[node.mac.lower()])
        kept = set(map(place_of, [*self.at_home.values(), *twins]))
        self.surplus = [host for host in found if is_ours(context, host) and place_of(host) not in kept]

    @classmethod
    def of(cls, registrar: Registrar) -> "Placement":
        """Raises NotYetError if Kubernetes cannot be asked."""
        try:
            return cls(registrar.context, hosts_in(registrar.kubernetes))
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
        return name in self.hosts and place_of(self.hosts[name]) != self._homes[name]

    def condition(self, name: str) -> Condition:
        return states.of_host(name, self.hosts[name], moved=self.is_moved(name))

    def conditions(self) -> dict[str, Condition]:
        return {name: self.condition(name) for name in self.hosts}
