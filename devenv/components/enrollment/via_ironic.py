"""A lab without controllers: the BareMetalHosts are applied for the record, and Ironic is driven directly."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from devenv.backends.kube import by_name
from devenv.components.enrollment import losses, manifests, stalls, wait_ironic
from devenv.components.enrollment.placement import Placement, record_homes
from devenv.components.enrollment.states import of_ironic_node
from devenv.components.enrollment.wait_ironic import FIELDS, REVISION, Enrollment, by_node_name, is_outdated
from devenv.core import Check, Registrar, Steps, facts
from devenv.core.conditions import Condition
from devenv.engine import A_DAY, Change, Record, Step, Together, Wait, Work, wait_for
from devenv.errors import DevenvError
from devenv.model import hosts

CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"


@dataclass
class ViaIronic(Registrar):
    """`reason` says why no operator runs."""

    reason: str = field(default="", kw_only=True)

    check_of_hosts = "every node is available or deployed in Ironic"
    hosts_hold_the_state = False

    def steps(self) -> Iterator[Step]:
        removal = Steps.CONTROLLER_REMOVAL
        yield Step("host-manifests", "launch", self._manifests, (Steps.KUBERNETES, Steps.BMCS), after=(removal,))
        needs = Steps.IRONIC, Steps.BMCS, Steps.IMAGES
        yield Step(Steps.HOSTS, "launch", self._hosts, needs, A_DAY, after=(Steps.DHCP, Steps.NETWORKS, removal))

    def checks(self) -> Iterator[Check]:
        yield manifests.check(self)

    def warnings(self) -> Iterator[str]:
        if self.reason:
            yield self.reason
        yield "no Bare Metal Operator runs: devenv enrolls the nodes in Ironic itself; BareMetalHosts get no status"

    def conditions(self) -> dict[str, Condition]:
        return {name: of_ironic_node(name, node) for name, node in by_node_name(self.lab, self.ironic.nodes()).items()}

    def destructive_changes(self) -> Iterator[str]:
        try:
            return losses.of_forgotten_nodes(self, self.conditions(), "Ironic")
        except DevenvError:
            return iter(())  # The step looks again, once Ironic is up.

    def _manifests(self) -> Work:
        kubernetes = self.kubernetes
        yield from manifests.ensure_namespaces(self)
        if hosts.HOST_CRD not in by_name(kubernetes.present(*CRD)):
            yield from kubernetes.ensure_applied([hosts.minimal_host_crd()])
        is_served = partial(kubernetes.path, hosts.HOST_API, "BareMetalHost")
        yield Wait(wait_for, "Kubernetes to serve BareMetalHosts", is_served, timeout=60)
        placement = Placement.in_reach(self)
        yield Together(map(kubernetes.deletion, placement.surplus + manifests.surplus_secrets(self, placement)))
        yield from manifests.ensure_applied(self, placement)
        yield Record(record_homes, self.context)

    def _hosts(self) -> Work:
        found = by_node_name(self.lab, self.ironic.nodes_in_reach(*FIELDS))
        now = {name: of_ironic_node(name, node) for name, node in found.items()}
        wanted = {node.name for node in self.lab.nodes if not node.is_spare}
        surplus = [name for name, node in found.items() if REVISION in node["extra"] and name not in wanted]
        losses.refuse(self.context, losses.of_forgotten_nodes(self, found, "Ironic"))
        losses.refuse(self.context, losses.of_removed_hosts(now[name] for name in surplus))
        kept = [node for node in self.lab.nodes if node.name in now and node.name in wanted]
        free = {node: found[node.name] for node in kept if not now[node.name].is_in_use}
        stalled = stalls.stalled(self.ironic, self.platform, {n.name: free[n] for n in self.nodes if n in free})
        to_redo = [
            node.name for node, record in free.items() if node.name in stalled or is_outdated(self.lab, node, record)
        ]
        yield wait_ironic.removal(self.ironic, found, surplus + to_redo)
        now = {name: condition for name, condition in now.items() if name not in to_redo}
        if pending := [node for node in self.nodes if node.name not in now or not now[node.name].is_ready]:
            names = ", ".join(node.name for node in pending) if len(pending) <= 10 else f"({len(pending)})"
            is_new = any(node.name not in now or not now[node.name].is_in_use for node in pending)
            yield Change("create" if is_new else "update", f"Ironic nodes {names}", Enrollment(self, pending).run)
        yield Record(self.ledger.set, facts.ENROLLED, [node.name for node in self.nodes])
