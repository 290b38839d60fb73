"""A lab whose hosts the Bare Metal Operator drives, whether that runs as a process or as a pod."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

from devenv.backends.kube import Object, annotations, by_name, name_of, namespace, status_of
from devenv.components.enrollment import ironic_states, manifests
from devenv.components.enrollment.detach_and_delete import detach_and_delete
from devenv.components.enrollment.host_status import ON_THE_WAY, ironic_name, is_deployed, shown_state, state_of
from devenv.components.enrollment.ironic_states import UNDEPLOYED
from devenv.components.enrollment.wait_available import AvailabilityWait
from devenv.core import Check, Registrar, Steps
from devenv.engine import A_DAY, Change, NotYetError, Step, Together, Wait, Work
from devenv.errors import UsageError
from devenv.model import hosts
from devenv.model.nodes import Node

SPARED = "skip_block_devices"


class ViaBmo(Registrar):
    """A subclass adds the step `bmo`, which needs `withdrawal` and ends when BMO and its webhook answer.

    BMO's own CRD replaces the minimal one when it is applied; the hosts that were there stay.
    """

    @abstractmethod
    def steps_that_get_bmo(self) -> tuple[str, ...]:
        """The steps that fetch BMO's manifest, and that build or pull its program or image."""

    @abstractmethod
    def operator_log(self) -> str:
        """The end of BMO's log: its last few hundred lines."""

    def operator_runs(self) -> bool:
        """False ends the wait for the hosts."""
        return True

    def steps(self) -> Iterator[Step]:
        # If BMO cannot be had, the nodes stay as they are.
        yield Step(Steps.UNENROLL, "launch", self._unenroll, (Steps.IRONIC, *self.steps_that_get_bmo()))
        # BMO boots a host as soon as it sees it.
        needs = Steps.BMO, Steps.IRONIC, Steps.BMCS, Steps.IMAGES
        yield Step("host-manifests", "launch", self._manifests, needs, 3600, after=(Steps.DHCP, Steps.NETWORKS))
        yield Step(Steps.HOSTS, "launch", self._hosts, ("host-manifests",), A_DAY)

    def checks(self) -> Iterator[Check]:
        yield manifests.check(self.context, self.kubernetes)
        yield Check("every BareMetalHost is inspected and has no error", self._hosts_are_well)

    def variables(self) -> dict[str, str]:
        return self.lab.train.variables()

    def states(self) -> dict[str, str]:
        return {name: shown_state(host) for name, host in self.hosts().items()}

    def validate(self) -> None:
        self._enrolled_directly()

    def _enrolled_directly(self) -> list[str]:
        found = self.ironic.nodes_in_reach("extra")
        ours = {name: node for name, node in found.items() if ironic_states.REVISION in node["extra"]}
        if deployed := [name for name, node in ours.items() if node["provision_state"] not in UNDEPLOYED]:
            raise UsageError(
                f"BMO cannot take over {', '.join(deployed)}: it would lose what Ironic has deployed there",
                hint="Undeploy first, or keep the lab as it is with `--controllers none`.",
            )
        return list(ours)

    def _unenroll(self) -> Work:
        yield ironic_states.removal(self.ironic, self._enrolled_directly())

    def _manifests(self) -> Work:
        kubernetes = self.kubernetes
        yield from kubernetes.ensure_applied([namespace(self.settings.namespace)])
        found = by_name(kubernetes.present(hosts.HOST_API, "BareMetalHost", self.settings.namespace, whole=True))
        surplus = manifests.surplus(self.context, kubernetes, hosts.HOST_API, "BareMetalHost")
        remove = partial(detach_and_delete, kubernetes, self.ironic)
        stale = [kubernetes.current(host) or host for host in surplus] + list(self._to_redo(found))
        yield Together((Change("remove", name_of(host), partial(remove, host)) for host in stale), 4)
        yield Together(map(kubernetes.deletion, manifests.surplus(self.context, kubernetes, "v1", "Secret")))
        pairs = {node: manifests.objects(self.context, node) for node in self.nodes}
        yield Together(kubernetes.ensure_applied(secret for secret, _ in pairs.values()))
        # A deployed host keeps its record, so that it is inspected anew once it is free.
        kept = [node for node in pairs if self._is_outdated(node, found) and is_deployed(found[node.name])]
        yield Together(kubernetes.ensure_applied(host for node, (_, host) in pairs.items() if node not in kept))

    def _is_outdated(self, node: Node, found: dict[str, Object]) -> bool:
        revision = self.lab.revision(node)
        return node.name in found and annotations(found[node.name]).get(manifests.REVISION, revision) != revision

    def _to_redo(self, found: dict[str, Object]) -> Iterator[Object]:
        """Hosts whose hardware changed, and those that BMO would retry only after a long pause."""
        free = {node: found[node.name] for node in self.nodes if node.name in found}
        free = {node: host for node, host in free.items() if not is_deployed(host)}
        underway = [node for node, host in free.items() if state_of(host) in ON_THE_WAY]
        failed = [node for node in underway if status_of(free[node]).get("errorMessage")]
        stuck = {*failed, *self._stranded(underway)}
        return (host for node, host in free.items() if node in stuck or self._is_outdated(node, found))

    def _stranded(self, nodes: list[Node]) -> list[Node]:
        """After a reboot, Ironic would wait half an hour for the agent of a node that is off."""
        if not nodes:
            return []
        power, states = self.platform.power(), self.ironic.nodes_in_reach()
        waiting = {name for name, node in states.items() if node["provision_state"] in ironic_states.WAITING_FOR_AGENT}
        return [node for node in nodes if self._ironic_name(node) in waiting and power.get(node.name) == "off"]

    def _hosts(self) -> Work:
        yield Wait(lambda: AvailabilityWait(self, self.nodes, self.operator_log).wait(self.operator_runs))
        # BMO first cleans a host when it provisions it, so this is in time.
        spared = {self._ironic_name(node): hints for node in self.nodes if (hints := hosts.disks_to_spare(node))}
        for name, node in (self.ironic.nodes_in_reach("properties") if spared else {}).items():
            if name in spared and node["properties"].get(SPARED) != spared[name]:
                update = partial(self.ironic.update_node, name, {f"properties/{SPARED}": spared[name]})
                yield Change("update", f"the disks that cleaning spares on {name}", update)

    def _ironic_name(self, node: Node) -> str:
        return ironic_name(self.settings.namespace, node.name)

    def _hosts_are_well(self) -> None:
        found = self.hosts()
        for node in self.nodes:
            host = found.get(node.name, {})
            if state_of(host) in ON_THE_WAY or status_of(host).get("operationalStatus") == "error":
                message = status_of(host).get("errorMessage", "")
                raise NotYetError(f"{node.name} is {shown_state(host)} {message}".strip())
