"""A lab whose hosts the Bare Metal Operator drives, whether that runs as a process or as a pod."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

from devenv.backends.kube import Object, annotations, name_of
from devenv.engine.steps import Change, Confirm, Step, Together, Work
from devenv.engine.waiting import NotYetError
from devenv.errors import UsageError
from devenv.model import hosts
from devenv.model.nodes import Node
from devenv.model.trains import Train
from devenv.phases import enrolment, manifests
from devenv.phases.controllers.arrival import ON_THE_WAY, Arrival, hosts_of, shown_state
from devenv.phases.controllers.eviction import evict, ironic_name, state_of, status_of
from devenv.phases.direct import A_DAY, UNDEPLOYED
from devenv.phases.site import Check, Management, Site

HOLDS_NO_SYSTEM = {*ON_THE_WAY, "available", "ready", "unmanaged"}
SPARED = "skip_block_devices"


def is_deployed(host: Object) -> bool:
    return state_of(host) not in HOLDS_NO_SYSTEM or bool(host["spec"].get("consumerRef"))


class OperatedHosts(Management):
    """A subclass adds the step `bmo`, which needs `withdrawal` and ends when BMO and its webhook answer.

    BMO's own CRD replaces the minimal one when it is applied; the hosts that were there stay.
    """

    def __init__(self, site: Site) -> None:
        self._site = site
        self._nodes = manifests.applied_nodes(site.lab)

    @abstractmethod
    def operator_log(self) -> str:
        """The end of BMO's log: its last few hundred lines."""

    def operator_runs(self) -> bool:
        """False ends the wait for the hosts."""
        return True

    def steps(self) -> Iterator[Step]:
        # If BMO cannot be had, the nodes stay as they are.
        yield Step("withdrawal", "launch", self._withdrawal, ("ironic", "bmo-manifest", "bmo-program"))
        # BMO boots a host as soon as it sees it.
        needs = "bmo", "ironic", "dhcp", "bmcs", "images", "networks"
        yield Step("host-manifests", "launch", self._manifests, needs, timeout=3600)
        yield Step("hosts", "launch", self._hosts, ("host-manifests",), A_DAY)

    def checks(self) -> Iterator[Check]:
        yield Check(
            "the BareMetalHosts and their Secrets match the inventory", partial(manifests.check_applied, self._site)
        )
        yield Check("every BareMetalHost is inspected and has no error", self._hosts_are_well)

    def variables(self) -> dict[str, str]:
        return Train(self._site.settings).variables()

    def states(self) -> dict[str, str]:
        return {name: shown_state(host) for name, host in hosts_of(self._site).items()}

    def refuse(self) -> None:
        self._enrolled_directly()

    def _enrolled_directly(self) -> list[str]:
        found = self._site.ironic_nodes_in_reach("extra")
        ours = {name: node for name, node in found.items() if enrolment.REVISION in node["extra"]}
        if deployed := [name for name, node in ours.items() if node["provision_state"] not in UNDEPLOYED]:
            raise UsageError(
                f"BMO cannot take over {', '.join(deployed)}: it would lose what Ironic has deployed there",
                hint="Undeploy first, or keep the lab as it is with `--controllers none`.",
            )
        return list(ours)

    def _withdrawal(self) -> Work:
        if names := self._enrolled_directly():
            delete = self._site.ironic.delete_node
            yield Together((Change("remove", f"Ironic node {name}", partial(delete, name)) for name in names), 4)

    def _manifests(self) -> Work:
        site, kubernetes = self._site, self._site.kubernetes
        yield from kubernetes.applied([manifests.namespace(site.settings.namespace)])
        found = self._found()
        surplus = manifests.surplus(site, hosts.HOST_API, "BareMetalHost")
        stale = [self._whole(host) for host in surplus] + list(self._to_redo(found))
        yield Together((Change("remove", name_of(host), partial(evict, site, host)) for host in stale), 4)
        yield Together(manifests.deletion(site, item) for item in manifests.surplus(site, "v1", "Secret"))
        pairs = {node: manifests.objects(site, node) for node in self._nodes}
        yield Together(kubernetes.applied(secret for secret, _ in pairs.values()))
        # A deployed host keeps its record, so that it is inspected anew once it is free.
        kept = [node for node in pairs if self._is_outdated(node, found) and is_deployed(found[node.name])]
        yield Together(kubernetes.applied(host for node, (_, host) in pairs.items() if node not in kept))

    def _found(self) -> dict[str, Object]:
        try:
            return hosts_of(self._site)
        except NotYetError:
            return {}

    def _whole(self, host: Object) -> Object:
        metadata = host["metadata"]
        return self._site.kubernetes.get(hosts.HOST_API, host["kind"], metadata["name"], metadata["namespace"]) or host

    def _is_outdated(self, node: Node, found: dict[str, Object]) -> bool:
        revision = self._site.lab.revision(node)
        return node.name in found and annotations(found[node.name]).get(manifests.REVISION, revision) != revision

    def _to_redo(self, found: dict[str, Object]) -> Iterator[Object]:
        """Hosts whose hardware changed, and those that BMO would retry only after a long pause."""
        free = {node: found[node.name] for node in self._nodes if node.name in found}
        free = {node: host for node, host in free.items() if not is_deployed(host)}
        underway = [node for node, host in free.items() if state_of(host) in ON_THE_WAY]
        failed = [node for node in underway if status_of(free[node]).get("errorMessage")]
        stuck = {*failed, *self._stranded(underway)}
        return (host for node, host in free.items() if node in stuck or self._is_outdated(node, found))

    def _stranded(self, nodes: list[Node]) -> list[Node]:
        """After a reboot, Ironic would wait half an hour for the agent of a node that is off."""
        if not nodes:
            return []
        power, states = self._site.platform.power(), self._site.ironic_nodes_in_reach()
        waiting = {name for name, node in states.items() if node["provision_state"] in enrolment.WAITING_FOR_AGENT}
        return [node for node in nodes if self._ironic_name(node) in waiting and power.get(node.name) == "off"]

    def _hosts(self) -> Work:
        yield Confirm(lambda: Arrival(self._site, self._nodes, self.operator_log).wait(self.operator_runs))
        # BMO first cleans a host when it provisions it, so this is in time.
        spared = {self._ironic_name(node): hints for node in self._nodes if (hints := hosts.disks_to_spare(node))}
        for name, node in (self._site.ironic_nodes_in_reach("properties") if spared else {}).items():
            if name in spared and node["properties"].get(SPARED) != spared[name]:
                update = partial(self._site.ironic.update_node, name, {f"properties/{SPARED}": spared[name]})
                yield Change("update", f"the disks that cleaning spares on {name}", update)

    def _ironic_name(self, node: Node) -> str:
        return ironic_name(self._site.settings.namespace, node.name)

    def _hosts_are_well(self) -> None:
        found = hosts_of(self._site)
        for node in self._nodes:
            host = found.get(node.name, {})
            if state_of(host) in ON_THE_WAY or status_of(host).get("operationalStatus") == "error":
                raise NotYetError(
                    f"{node.name} is {shown_state(host)} {status_of(host).get('errorMessage', '')}".strip()
                )
