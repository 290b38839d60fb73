"""From a host on to its Metal3Machine, its Machine and its Node. Each link returns its evidence, or raises with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from devenv.backends.kube import Object, is_true, name_of, status_of
from devenv.components.enrollment.placement import Placement
from devenv.core import Assembly, OnLab
from devenv.errors import DevenvError
from devenv.workload.machines import kubeadm_advice, progress_of
from devenv.workload.own_clusters import CAPI

MACHINE = "Metal3Machine"
WAIT = "`devenv provision cluster` waits for a cluster that devenv has made."


def is_a_machines(host: Object) -> bool:
    return bool(host["spec"].get("consumerRef", {}).get("kind") == MACHINE)


def kubeadm_failures(assembly: Assembly) -> list[str]:
    """The nodes on which kubeadm has failed, unless somebody has made their Machines run since."""
    hosts = Placement.of(assembly.registrar).hosts if assembly.lab.has_vms else {}
    chains = {name: MachineChain(assembly, host) for name, host in hosts.items() if is_a_machines(host)}
    return [name for name, chain in chains.items() if chain.kubeadm_has_failed]


@dataclass(eq=False)
class MachineChain(OnLab):
    host: Object

    def links(self) -> Iterator[tuple[str, Callable[[], str]]]:
        if self.lab.has_vms:
            yield "kubeadm", self._kubeadm
        yield from ((MACHINE, self._infrastructure), ("Machine", self._machine), ("Node", self._node))

    @property
    def kubeadm_has_failed(self) -> bool:
        return progress_of(self.assembly, self.host).has_failed and not status_of(self._owner or {}).get("nodeRef")

    @cached_property
    def _consumer(self) -> Object | None:
        reference, place = self.host["spec"]["consumerRef"], self.host["metadata"]["namespace"]
        return self.kubernetes.get(reference["apiVersion"], MACHINE, reference["name"], place)

    @cached_property
    def _owner(self) -> Object | None:
        owners = self._consumer["metadata"].get("ownerReferences", []) if self._consumer else []
        name = next((owner["name"] for owner in owners if owner["kind"] == "Machine"), None)
        return self.kubernetes.get(CAPI, "Machine", name, self.host["metadata"]["namespace"]) if name else None

    def _kubeadm(self) -> str:
        progress = progress_of(self.assembly, self.host)
        if self.kubeadm_has_failed:
            advice = kubeadm_advice(self.assembly, self.host["metadata"]["name"], self._owner)
            raise DevenvError(f"it has failed:\n{progress.quoted()}", hint=advice)
        return f"the console's last stage is `{progress.stage}`" if progress.stage else "the console does not show it"

    def _infrastructure(self) -> str:
        if (machine := self._consumer) is None:
            raise DevenvError(f"there is no {MACHINE} {self.host['spec']['consumerRef']['name']}")
        status = status_of(machine)
        if not (status.get("ready") or status.get("initialization", {}).get("provisioned")):
            raise DevenvError(f"{name_of(machine)} is not provisioned yet{_why_not(machine, 'Ready')}", hint=WAIT)
        return f"{name_of(machine)} is provisioned"

    def _machine(self) -> str:
        if (machine := self._owner) is None:
            raise DevenvError(f"no Machine owns the {MACHINE}", hint=WAIT)
        verdict = f"{name_of(machine)} is `{status_of(machine).get('phase')}`"
        if status_of(machine).get("phase") != "Running":
            raise DevenvError(verdict + _why_not(machine, "Ready"), hint=WAIT)
        return verdict

    def _node(self) -> str:
        """As Cluster API sees it, which reaches any cluster."""
        machine = self._owner or {}
        node = f"Node {status_of(machine).get('nodeRef', {}).get('name')}"
        if not is_true(machine, "NodeReady"):
            raise DevenvError(f"{node} is not ready{_why_not(machine, 'NodeReady')}", hint=WAIT)
        return f"{node} is ready"


def _why_not(item: Object, condition: str) -> str:
    messages = (one.get("message") for one in status_of(item).get("conditions", []) if one["type"] == condition)
    return "".join(f": {message}" for message in messages if message)
