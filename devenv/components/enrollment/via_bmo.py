"""A lab whose hosts the Bare Metal Operator drives, whether that runs as a process or as a pod."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from devenv.backends.ironic_api import IronicNode
from devenv.backends.kube import Object, labels_of, name_of
from devenv.components.enrollment import losses, manifests, stalls, states, wait_ironic
from devenv.components.enrollment.detach_and_delete import forget_node
from devenv.components.enrollment.host_changes import HostChanges
from devenv.components.enrollment.host_status import ErrorWatch, ironic_name, try_again
from devenv.components.enrollment.placement import LAB_LABEL, Placement, record_homes
from devenv.components.enrollment.wait_bmo import BmoWait
from devenv.core import Check, Registrar, Steps, facts
from devenv.core.conditions import Condition
from devenv.engine import A_DAY, Change, NotYetError, Record, Step, Together, Wait, Work
from devenv.errors import UsageError
from devenv.model import hosts
from devenv.model.cluster_names import ClusterName
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_dialects import CORE

SPARED = "skip_block_devices"


class ViaBmo(Registrar):
    """A subclass adds the step `bmo`, which needs `withdrawal` and ends when BMO and its webhook answer.

    BMO's own CRD replaces the minimal one when it is applied; the hosts that were there stay.
    """

    check_of_hosts = "every BareMetalHost is inspected and has no error"
    hosts_hold_the_state = True
    _unenrolled: Iterable[str] = ()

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
        yield manifests.check(self)

    def conditions(self) -> dict[str, Condition]:
        return Placement.of(self).conditions()

    def command_to_free(self, host: Condition) -> str:
        if not host.consumer:
            return super().command_to_free(host)
        item = Placement.of(self).hosts.get(host.name, {"metadata": {"namespace": self.settings.namespace}})
        place, cluster = item["metadata"]["namespace"], labels_of(item).get(CLUSTER_LABEL)
        for found in self.kubernetes.present(f"{CORE}/v1beta2", "Cluster", place):
            if found["metadata"]["name"] == cluster:
                if labels_of(found).get(LAB_LABEL) == self.context.label:
                    return ClusterName.of(found).command("deprovision", self.settings)
                return f"devenv exec -- kubectl delete --namespace {place} clusters.{CORE} {cluster}"
        freed = '{"spec": {"consumerRef": null, "image": null, "customDeploy": null}}'
        return f"devenv exec -- kubectl patch --namespace {place} bmh {host.name} --type merge --patch '{freed}'"

    def validate(self) -> None:
        self._enrolled_directly()

    def destructive_changes(self) -> Iterator[str]:
        try:
            return self._forgotten(HostChanges(self, Placement.of(self)))
        except NotYetError:
            return iter(())  # The step looks again, once Kubernetes is up.

    def _forgotten(self, changes: HostChanges) -> Iterator[str]:
        known = changes.known
        if any(node.name not in known for node in self.nodes):
            known |= {*self._unenrolled, *self._enrolled_directly()}
        return losses.of_forgotten_nodes(self, known, "BMO")

    def _enrolled_directly(self) -> dict[str, IronicNode]:
        found = wait_ironic.by_node_name(self.lab, self.ironic.nodes_in_reach("extra"))
        ours = {name: node for name, node in found.items() if wait_ironic.REVISION in node["extra"]}
        if deployed := [name for name, node in ours.items() if states.of_ironic_node(name, node).is_in_use]:
            raise UsageError(
                f"BMO cannot take over {', '.join(deployed)}: it would lose what Ironic has deployed there",
                hint="Undeploy first, or keep the lab as it is with `--controllers none`.",
            )
        return ours

    def _unenroll(self) -> Work:
        self._unenrolled = ours = self._enrolled_directly()
        yield wait_ironic.removal(self.ironic, ours, ours)

    def _manifests(self) -> Work:
        changes = HostChanges(self, Placement.in_reach(self))
        surplus = [states.of_host(host["metadata"]["name"], host) for host in changes.placement.surplus]
        losses.refuse(self.context, [*self._forgotten(changes), *losses.of_removed_hosts(surplus)])
        if removals := list(changes.removals()):
            yield Together(removals, 4)
            changes = HostChanges(self, Placement.in_reach(self))
        yield Together(map(self.kubernetes.deletion, manifests.surplus_secrets(self, changes.placement)))
        yield Together(changes.doomed_secrets())
        yield from manifests.ensure_namespaces(self)
        yield from manifests.ensure_applied(self, changes.placement, changes.spared)
        yield Together(changes.new_addresses(), 4)
        yield Record(self.ledger.set, facts.ENROLLED, [node.name for node in self.nodes])
        yield Record(record_homes, self.context)

    def _retries(self, stuck: Mapping[str, Object]) -> Iterator[Change]:
        """For hosts that BMO would come back to only after a long pause, or never."""
        stalled = stalls.of_hosts(self, stuck)

        def retry(name: str) -> None:
            if name in stalled:
                forget_node(self.ironic, stuck[name])
            try_again(self.kubernetes, self.ironic, stuck[name])

        for name, host in stuck.items():
            if name in stalled or states.of_host(name, host).error:
                yield Change("update", f"{name_of(host)}, to be tried again", partial(retry, name))

    def _hosts(self) -> Work:
        placement = Placement.in_reach(self)
        in_use = {name for name, one in placement.conditions().items() if one.is_in_use and not one.is_ready}
        stuck = {node.name: placement.hosts[node.name] for node in self.nodes if node.name in in_use}
        errors = ErrorWatch(stuck.values())
        yield Together(self._retries(stuck))
        yield Wait(lambda: BmoWait(self, errors, self.operator_log).wait(self.operator_runs))
        # BMO first cleans a host when it provisions it, so this is in time.
        spared = {ironic_name(n.namespace, n.name): hints for n in self.nodes if (hints := hosts.disks_to_spare(n))}
        for name, node in (self.ironic.nodes_in_reach("properties") if spared else {}).items():
            if name in spared and node["properties"].get(SPARED) != spared[name]:
                update = partial(self.ironic.update_node, name, {f"properties/{SPARED}": spared[name]})
                yield Change("update", f"the disks that cleaning spares on {name}", update)
