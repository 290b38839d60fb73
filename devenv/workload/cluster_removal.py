"""`deprovision cluster`: removes the cluster that devenv made, whatever CLUSTER_NAME has come to say."""

from functools import partial

from devenv.backends.files import ensure_absent
from devenv.backends.kube import Object, is_leaving, labels_of, name_of
from devenv.components.enrollment.host_status import nudge
from devenv.components.enrollment.placement import LAB_LABEL
from devenv.core import Assembly, OnLab
from devenv.core.conditions import run_in_order
from devenv.engine import A_DAY, NotYetError, Step, Together, Wait, Work, scope, wait_for
from devenv.errors import UsageError
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_dialects import GROUPS, Dialect
from devenv.workload.cluster import fkas_of
from devenv.workload.machines import Machines

KINDS = (*GROUPS, "IPPool")
# The kinds whose deletion waits or is waited for, each with one of the same API.
WAITING = {kind: kind for kind in ("Cluster", "KubeadmControlPlane", "Metal3DataTemplate", "IPPool")}
WAITING |= {"Machine": "Cluster"} | dict.fromkeys(["Metal3Machine", "Metal3DataClaim", "Metal3Data"], "Metal3Cluster")


class ClusterRemoval(OnLab):
    def __init__(self, assembly: Assembly) -> None:
        super().__init__(assembly)
        self._dialect = Dialect("v1beta2", assembly.lab.train.capm3_api)
        self.names = sorted({labels_of(item)[CLUSTER_LABEL] for item in self._ours(*KINDS)})
        self._seen: object = None

    def steps(self) -> list[Step]:
        """Raises for what is known to go wrong."""
        if (name := self.assembly.context.pivot.get("cluster")) in self.names:
            hint = run_in_order(["devenv repivot", "devenv deprovision cluster"])
            raise UsageError(f"the cluster {name} holds its own objects, and cannot remove itself", hint=hint)
        return [
            Step("cluster", "launch", self._clusters, timeout=A_DAY),
            Step("leftovers", "launch", self._leftovers, ("cluster",)),
        ]

    def _ours(self, *kinds: str) -> list[Object]:
        return [
            item
            for kind in kinds
            for item in self.kubernetes.present(self._dialect.api_version(kind), kind, self.settings.namespace)
            if labels_of(item).get(LAB_LABEL) == self.assembly.context.label and CLUSTER_LABEL in labels_of(item)
        ]

    def _clusters(self) -> Work:
        for cluster in self._ours("Cluster"):
            machines = Machines(self.assembly, cluster["metadata"]["name"])
            hosts = [host["metadata"]["name"] for host in machines.hosts()]
            yield self.kubernetes.deletion(cluster)
            # Left to itself, Cluster API would begin with the control plane only when the workers are gone.
            yield from (self.kubernetes.deletion(item) for item in self._ours("KubeadmControlPlane"))
            yield Wait(machines.wait_until_gone, hosts, self._nudge)

    def _leftovers(self) -> Work:
        """What the Cluster never came to own, or Kubernetes has not yet collected."""
        yield Together(self.kubernetes.deletion(item) for item in self._ours(*KINDS))
        yield Wait(wait_for, "the cluster's objects to go", self._are_gone, timeout=300, interval=0.5)
        yield from self.assembly.provider.ensure_no_workload_access()
        yield from ensure_absent(map(self.layout.workload_kubeconfig, self.names))
        yield from fkas_of(self.assembly).ensure_removed()

    def _nudge(self, news: object = None) -> None:
        """A controller that waits for another object to go looks again only after 30 s, unless its own changes."""
        api_version, place = self._dialect.api_version, self.settings.namespace
        found = (
            item for kind, like in WAITING.items() for item in self.kubernetes.present(api_version(like), kind, place)
        )
        leaving = [item for item in found if is_leaving(item)]
        if self._seen != (now := (news, list(map(name_of, leaving)))):
            self._seen = now
            scope.in_parallel(partial(nudge, self.kubernetes), leaving)

    def _are_gone(self) -> bool:
        self._nudge()
        if left := self._ours(*KINDS):
            raise NotYetError(f"{name_of(left[0])} is still there")
        return True
