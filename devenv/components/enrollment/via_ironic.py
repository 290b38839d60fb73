"""A lab without controllers: the BareMetalHosts are applied for the record, and Ironic is driven directly."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from devenv.backends.ironic_api import IronicNode
from devenv.backends.kube import by_name, namespace
from devenv.components.enrollment import ironic_states, manifests
from devenv.components.enrollment.ironic_states import FIELDS, ON_THE_WAY, REVISION, UNDEPLOYED, Enrollment
from devenv.core import Check, Registrar, Steps, facts
from devenv.engine import A_DAY, Change, NotYetError, Record, Step, Together, Wait, Work, wait_for
from devenv.errors import DevenvError, UsageError
from devenv.model import hosts
from devenv.model.nodes import Node

CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"


@dataclass
class ViaIronic(Registrar):
    """`reason` says why no operator runs."""

    reason: str = field(default="", kw_only=True)

    def steps(self) -> Iterator[Step]:
        removal = Steps.CONTROLLER_REMOVAL
        yield Step("host-manifests", "launch", self._manifests, (Steps.KUBERNETES, Steps.BMCS), after=(removal,))
        needs = Steps.IRONIC, Steps.BMCS, Steps.IMAGES
        yield Step(Steps.HOSTS, "launch", self._hosts, needs, A_DAY, after=(Steps.DHCP, Steps.NETWORKS, removal))

    def checks(self) -> Iterator[Check]:
        yield manifests.check(self.context, self.kubernetes)
        yield Check("every node is available or deployed in Ironic", self._nodes_are_settled)

    def warnings(self) -> Iterator[str]:
        if self.reason:
            yield self.reason
        yield "no Bare Metal Operator runs: devenv enrolls the nodes in Ironic itself; BareMetalHosts get no status"

    def states(self) -> dict[str, str]:
        return {name: found["provision_state"] for name, found in self.ironic.nodes().items()}

    def destructive_changes(self) -> Iterator[str]:
        try:
            return self._forgotten(self.ironic.nodes())
        except DevenvError:
            return iter(())  # The step looks again, once Ironic is up.

    def _forgotten(self, known: dict[str, IronicNode]) -> Iterator[str]:
        for node in self.nodes:
            if node.name not in known and self.platform.may_hold_a_system(node):
                yield f"{node.name} may hold a deployed system that Ironic does not know, and would be cleaned"

    def _manifests(self) -> Work:
        kubernetes = self.kubernetes
        yield from kubernetes.ensure_applied([namespace(self.settings.namespace)])
        if hosts.HOST_CRD not in by_name(kubernetes.present(*CRD)):
            yield from kubernetes.ensure_applied([hosts.minimal_host_crd()])
        is_served = partial(kubernetes.path, hosts.HOST_API, "BareMetalHost")
        yield Wait(wait_for, "Kubernetes to serve BareMetalHosts", is_served, timeout=60)
        for kind in (hosts.HOST_API, "BareMetalHost"), ("v1", "Secret"):
            yield Together(map(kubernetes.deletion, manifests.surplus(self.context, kubernetes, *kind)))
        objects = (item for node in self.nodes for item in manifests.objects(self.context, node))
        yield Together(kubernetes.ensure_applied(objects))

    def _hosts(self) -> Work:
        found = self.ironic.nodes_in_reach(*FIELDS)
        if not self.context.may_destroy and (losses := list(self._forgotten(found))):
            raise UsageError("\n".join(losses), hint="No node was touched. Pass --recreate to go ahead.")
        wanted = {node.name: node for node in self.lab.nodes}
        ours = {name: node for name, node in found.items() if REVISION in node["extra"]}
        stale = [name for name, node in ours.items() if name not in wanted or self._is_outdated(wanted[name], node)]
        yield ironic_states.removal(self.ironic, stale)

        states = {name: node["provision_state"] for name, node in found.items() if name not in stale}
        if pending := [node for node in self.nodes if states.get(node.name, "enroll") in ON_THE_WAY]:
            names = ", ".join(node.name for node in pending) if len(pending) <= 10 else f"({len(pending)})"
            enrollment = Enrollment(self.context, self.ironic, self.platform, pending)
            yield Change("create", f"Ironic nodes {names}", enrollment.run)
        yield Record(self.ledger.set, facts.ENROLLED, [node.name for node in self.nodes])

    def _is_outdated(self, node: Node, found: IronicNode) -> bool:
        """Its hardware has changed since it was inspected. A deployed node keeps its record."""
        return bool(found["extra"][REVISION] != self.lab.revision(node) and found["provision_state"] in UNDEPLOYED)

    def _nodes_are_settled(self) -> None:
        states = self.states()
        for node in self.nodes:
            if (state := states.get(node.name, "not enrolled")) not in ("available", "active"):
                raise NotYetError(f"{node.name} is {state}")
