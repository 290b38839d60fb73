"""A lab without controllers: the BareMetalHosts are applied for the record, and Ironic is driven directly."""

from collections.abc import Iterator
from functools import partial

from devenv.backends.ironic_api import IronicNode
from devenv.engine.steps import Change, Confirm, Step, Together, Work
from devenv.engine.waiting import NotYetError, wait_for
from devenv.errors import DevenvError, UsageError
from devenv.model import hosts
from devenv.model.nodes import Node
from devenv.phases import manifests
from devenv.phases.enrolment import ENROLLED, FIELDS, ON_THE_WAY, REVISION, Enrolment
from devenv.phases.site import Check, Management, Site

CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
UNDEPLOYED = {"available", *ON_THE_WAY}
A_DAY = 86400


class DirectEnrolment(Management):
    """`reason` says why no operator runs."""

    def __init__(self, site: Site, reason: str = "") -> None:
        self._site = site
        self._reason = reason
        self._nodes = manifests.applied_nodes(site.lab)

    def steps(self) -> Iterator[Step]:
        yield Step("host-manifests", "launch", self._manifests, ("kubernetes", "bmcs"))
        # The enrolment has a deadline of its own, which grows with the lab.
        yield Step("hosts", "launch", self._hosts, ("ironic", "dhcp", "bmcs", "images", "networks"), A_DAY)

    def checks(self) -> Iterator[Check]:
        yield Check(
            "the BareMetalHosts and their Secrets match the inventory", partial(manifests.check_applied, self._site)
        )
        yield Check("every node is available or deployed in Ironic", self._nodes_are_settled)

    def warnings(self) -> Iterator[str]:
        if self._reason:
            yield self._reason
        yield "no Bare Metal Operator runs: devenv enrolls the nodes in Ironic itself; BareMetalHosts get no status"

    def states(self) -> dict[str, str]:
        return {name: found["provision_state"] for name, found in self._site.ironic.nodes().items()}

    def losses(self) -> Iterator[str]:
        try:
            return self._forgotten(self._site.ironic.nodes())
        except DevenvError:
            return iter(())  # The step looks again, once Ironic is up.

    def _forgotten(self, known: dict[str, IronicNode]) -> Iterator[str]:
        for node in self._nodes:
            if node.name not in known and self._site.platform.may_hold_a_system(node):
                yield f"{node.name} may hold a deployed system that Ironic does not know, and would be cleaned"

    def _manifests(self) -> Work:
        site, kubernetes = self._site, self._site.kubernetes
        yield from kubernetes.applied([manifests.namespace(site.settings.namespace)])
        existing = [crd for crd in kubernetes.present(*CRD) if crd["metadata"]["name"] == hosts.HOST_CRD]
        if not existing:
            yield from kubernetes.applied([hosts.minimal_host_crd()])
        yield Confirm(partial(wait_for, "Kubernetes to serve BareMetalHosts", self._crd_is_served, timeout=60))
        surplus = [*manifests.surplus(site, hosts.HOST_API, "BareMetalHost"), *manifests.surplus(site, "v1", "Secret")]
        yield Together(manifests.deletion(site, item) for item in surplus)
        yield Together(kubernetes.applied(item for node in self._nodes for item in manifests.objects(site, node)))

    def _crd_is_served(self) -> bool:
        return bool(self._site.kubernetes.path(hosts.HOST_API, "BareMetalHost"))

    def _hosts(self) -> Work:
        site = self._site
        found = site.ironic_nodes_in_reach(*FIELDS)
        if not site.may_destroy and (losses := list(self._forgotten(found))):
            raise UsageError("\n".join(losses), hint="No node was touched. Pass --recreate to go ahead.")
        wanted = {node.name: node for node in site.lab.nodes}
        ours = {name: node for name, node in found.items() if REVISION in node["extra"]}
        stale = [name for name, node in ours.items() if name not in wanted or self._is_outdated(wanted[name], node)]
        yield Together(
            (Change("remove", f"Ironic node {name}", partial(site.ironic.delete_node, name)) for name in stale), 4
        )

        pending = [
            node
            for node in self._nodes
            if node.name in stale or found.get(node.name, {}).get("provision_state", "enroll") in ON_THE_WAY
        ]
        if pending:
            names = ", ".join(node.name for node in pending) if len(pending) <= 10 else f"({len(pending)})"
            yield Change("create", f"Ironic nodes {names}", Enrolment(site, pending).run)
        yield Confirm(partial(site.ledger.record, **{ENROLLED: [node.name for node in self._nodes]}))

    def _is_outdated(self, node: Node, found: IronicNode) -> bool:
        """Its hardware has changed since it was inspected. A deployed node keeps its record."""
        return bool(
            found["extra"][REVISION] != self._site.lab.revision(node) and found["provision_state"] in UNDEPLOYED
        )

    def _nodes_are_settled(self) -> None:
        states = self.states()
        for node in self._nodes:
            if (state := states.get(node.name, "not enrolled")) not in ("available", "active"):
                raise NotYetError(f"{node.name} is {state}")
