"""A lab whose hosts the Bare Metal Operator drives, whether that runs as a process or as a pod."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from devenv.backends.ironic_api import IronicNode
from devenv.backends.kube import Object, annotations, is_leaving, labels_of, name_of, namespace, reference
from devenv.components.enrollment import losses, manifests, stalls, states, wait_ironic
from devenv.components.enrollment.detach_and_delete import (
    delete_with_its_parts,
    detach_and_delete,
    forget_node,
    see_off,
)
from devenv.components.enrollment.host_status import ErrorWatch, ironic_name, ironic_name_of, nudge
from devenv.components.enrollment.placement import LAB_LABEL, Placement, is_ours
from devenv.components.enrollment.wait_bmo import BmoWait
from devenv.core import Check, Registrar, Steps, facts
from devenv.core.conditions import Condition, Stage
from devenv.engine import A_DAY, Change, NotYetError, Record, Step, Together, Wait, Work
from devenv.errors import UsageError
from devenv.model import hosts
from devenv.model.nodes import Node
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_dialects import CORE

SPARED = "skip_block_devices"


class ViaBmo(Registrar):
    """A subclass adds the step `bmo`, which needs `withdrawal` and ends when BMO and its webhook answer.

    BMO's own CRD replaces the minimal one when it is applied; the hosts that were there stay.
    """

    check_of_hosts = "every BareMetalHost is inspected and has no error"
    step_of_states = Steps.KUBERNETES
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

    def variables(self) -> dict[str, str]:
        return self.lab.train.variables()

    def conditions(self) -> dict[str, Condition]:
        return Placement.of(self).conditions()

    def command_to_free(self, host: Condition) -> str:
        if not host.consumer:
            return super().command_to_free(host)
        place = self.settings.namespace
        cluster = labels_of(self.hosts().get(host.name, {"metadata": {}})).get(CLUSTER_LABEL)
        for found in self.kubernetes.present(f"{CORE}/v1beta2", "Cluster", place):
            if found["metadata"]["name"] == cluster:
                if labels_of(found).get(LAB_LABEL) == self.lab_id:
                    return "devenv deprovision cluster"
                return f"devenv exec -- kubectl delete --namespace {place} clusters.{CORE} {cluster}"
        freed = '{"spec": {"consumerRef": null, "image": null, "customDeploy": null}}'
        return f"devenv exec -- kubectl patch --namespace {place} bmh {host.name} --type merge --patch '{freed}'"

    def validate(self) -> None:
        self._enrolled_directly()

    def destructive_changes(self) -> Iterator[str]:
        try:
            return self._forgotten(Placement.of(self))
        except NotYetError:
            return iter(())  # The step looks again, once Kubernetes is up.

    def stalled(self, found: Mapping[str, Object]) -> dict[str, str]:
        """Of the hosts, which are given by node name, those for which BMO waits in vain. Each has the reason."""
        nodes = self.ironic.nodes_in_reach() if found else {}
        theirs = {name: nodes[its] for name, host in found.items() if (its := ironic_name_of(host)) in nodes}
        return stalls.stalled(self.ironic, self.platform, theirs)

    def ensure_retried(self, found: Mapping[str, Object]) -> Iterator[Change]:
        """Make BMO go on with hosts that it would come back to only after a long pause, or never."""
        stalled = self.stalled(found)

        def retry(name: str) -> None:
            if name in stalled:
                forget_node(self.ironic, found[name])
            nudge(self.kubernetes, found[name])

        for name, host in found.items():
            if name in stalled or states.of_host(name, host).error:
                yield Change("update", f"{name_of(host)}, to be tried again", partial(retry, name))

    def _forgotten(self, placement: Placement) -> Iterator[str]:
        """A host that was detached or paused when the user deleted it is not wiped, and so is as good as forgotten."""
        known = {name for name, one in placement.conditions().items() if not (one.stage is Stage.LEAVING and one.claim)}
        known |= {host["metadata"]["name"] for host in placement.surplus}  # Their own states decide.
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
        kubernetes, place = self.kubernetes, self.settings.namespace
        placement = Placement.in_reach(self)
        losses.refuse(self.context, self._forgotten(placement))
        surplus = [states.of_host(host["metadata"]["name"], host) for host in placement.surplus]
        losses.refuse(self.context, losses.of_removed_hosts(surplus))
        yield Together(self._removals(placement), 4)
        yield from kubernetes.ensure_applied([namespace(place)])
        placement = Placement.in_reach(self)
        yield Together(map(kubernetes.deletion, manifests.surplus_secrets(self, placement)))
        yield Together(self._orphans(placement))
        # A host in use keeps its record, so that it is inspected anew once it is free.
        in_use = [
            node for node in self.nodes if node.name in placement.hosts and placement.condition(node.name).is_in_use
        ]
        spared = {node.name for node in in_use if self._differs(node, placement.hosts[node.name])}
        yield from manifests.ensure_applied(self, placement, spared)
        yield Record(self.ledger.set, facts.HOSTS_NAMESPACE, place)

    def _removals(self, placement: Placement) -> Iterator[Change]:
        kubernetes, place = self.kubernetes, self.settings.namespace
        # A namespace that is being deleted may not have come to its hosts yet.
        is_doomed = any(
            is_leaving(one) for one in kubernetes.present("v1", "Namespace") if one["metadata"]["name"] == place
        )
        home = {name: host for name, host in placement.hosts.items() if not placement.is_moved(name)}
        leaving = home if is_doomed else {host["metadata"]["name"]: host for host in placement.leaving}
        for name, host in leaving.items():
            is_stalled = partial(lambda found: bool(self.stalled(found)), {name: host})
            yield Change("remove", name_of(host), partial(see_off, kubernetes, self.ironic, host, is_stalled))
        for host in *placement.surplus, *self._to_redo(placement, leaving):
            yield Change("remove", name_of(host), partial(detach_and_delete, kubernetes, self.ironic, host))

    def _orphans(self, placement: Placement) -> Iterator[Change]:
        """Kubernetes collects the Secret of a deleted host a moment later, and would take it from the new host."""
        place = self.settings.namespace
        missing = {hosts.secret_name(node.name): node for node in self.nodes if node.name not in placement.hosts}
        for secret in self.kubernetes.present("v1", "Secret", place) if missing else ():
            metadata = secret["metadata"]
            if metadata["name"] in missing and is_ours(self.context, secret) and metadata.get("ownerReferences"):
                host = reference(hosts.HOST_API, "BareMetalHost", missing[metadata["name"]].name, place)
                yield Change("remove", name_of(secret), partial(delete_with_its_parts, self.kubernetes, host))

    def _differs(self, node: Node, host: Object) -> bool:
        """In a way that only a new host can follow: its hardware, or a field that BMO lets nobody change."""
        revision, fixed = (
            self.lab.revision(node),
            manifests.FIXED & manifests.edits(node, host).keys(),
        )
        return bool(fixed) or annotations(host).get(manifests.REVISION, revision) != revision

    def _to_redo(self, placement: Placement, leaving: Mapping[str, Object]) -> Iterator[Object]:
        """The free hosts that differ from their nodes, or have failed, or have stalled."""
        found, now = placement.hosts, placement.conditions()
        free = [node for node in self.nodes if node.name in now and node.name not in leaving]
        free = [node for node in free if not now[node.name].is_in_use and now[node.name].stage is not Stage.LEAVING]
        stalled = self.stalled({node.name: found[node.name] for node in free if not now[node.name].is_ready})
        for node in free:
            if node.name in stalled or now[node.name].error or self._differs(node, found[node.name]):
                yield found[node.name]

    def _hosts(self) -> Work:
        placement = Placement.in_reach(self)
        in_use = {name for name, one in placement.conditions().items() if one.is_in_use and not one.is_ready}
        stuck = {node.name: placement.hosts[node.name] for node in self.nodes if node.name in in_use}
        errors = ErrorWatch(stuck.values())
        yield Together(self.ensure_retried(stuck))
        yield Wait(lambda: BmoWait(self, errors, self.operator_log).wait(self.operator_runs))
        yield Record(self.ledger.set, facts.ENROLLED, [node.name for node in self.nodes])
        # BMO first cleans a host when it provisions it, so this is in time.
        place = self.settings.namespace
        spared = {ironic_name(place, node.name): hints for node in self.nodes if (hints := hosts.disks_to_spare(node))}
        for name, node in (self.ironic.nodes_in_reach("properties") if spared else {}).items():
            if name in spared and node["properties"].get(SPARED) != spared[name]:
                update = partial(self.ironic.update_node, name, {f"properties/{SPARED}": spared[name]})
                yield Change("update", f"the disks that cleaning spares on {name}", update)
