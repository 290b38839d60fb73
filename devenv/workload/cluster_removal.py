"""`deprovision cluster`: removes a cluster that devenv made, and what no other cluster needs."""

from functools import partial

from devenv.backends.files import ensure_absent
from devenv.backends.kube import Object, is_leaving, key_of, labels_of, name_of
from devenv.components.enrollment.host_status import nudge
from devenv.components.enrollment.placement import LAB_LABEL
from devenv.core import Assembly, OnLab
from devenv.core.conditions import run_in_order
from devenv.engine import A_DAY, NotYetError, Record, Step, Together, Wait, Work, only, scope, wait_for
from devenv.errors import UsageError
from devenv.model.cluster_names import ClusterName
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_dialects import GROUPS, Dialect
from devenv.workload import images
from devenv.workload.fkas_choice import fkas_of
from devenv.workload.machines import Machines
from devenv.workload.own_clusters import CAPI, OwnClusters
from devenv.workload.request import CONTROL_PLANE

KINDS = (*GROUPS, "IPPool")
# The kinds whose deletion waits or is waited for, each with one of the same API.
WAITING = {kind: kind for kind in ("Cluster", "KubeadmControlPlane", "Metal3DataTemplate", "IPPool")}
WAITING |= {"Machine": "Cluster"} | dict.fromkeys(["Metal3Machine", "Metal3DataClaim", "Metal3Data"], "Metal3Cluster")


def meant(assembly: Assembly, name: str | None, namespace: str | None, usual: str) -> ClusterName | None:
    """Without a name it is the only cluster, whatever CLUSTER_NAME has come to say, or else the `usual` one."""
    clusters = OwnClusters(assembly)
    known = [one for one in clusters.records if namespace in (None, one.namespace)]
    if not clusters.records and not (name or namespace):  # Release 9fcde1f may have left objects without a Cluster.
        left = _labelled(assembly, assembly.settings.namespace, CLUSTER_LABEL)
        known = [ClusterName(assembly.settings.namespace, labels_of(item)[CLUSTER_LABEL]) for item in left[:1]]
    if not name and len(known) < 2:
        return known[0] if known else None
    if (cluster := clusters.named(name or usual, namespace)) in known:
        return cluster
    if not name:
        raise UsageError("devenv has made several clusters in this lab", hint=clusters.choices())
    if assembly.kubernetes.get(CAPI, "Cluster", cluster.name, cluster.namespace):
        raise UsageError(f"devenv did not make Cluster {name}, and will not delete it", hint="Use kubectl.")
    return None


def _labelled(assembly: Assembly, namespace: str, selector: str) -> list[Object]:
    """The objects of devenv's own template."""
    dialect, found = Dialect("v1beta2", assembly.lab.train.capm3_api), []
    selector += f",{LAB_LABEL}={assembly.context.label}"
    for kind in KINDS:
        try:
            found += assembly.kubernetes.items(dialect.api_version(kind), kind, namespace, labelled=selector)
        except NotYetError:
            continue
    return found


class ClusterRemoval(OnLab):
    """Its steps come in three runs, so that the lab need not be locked during the wait."""

    def __init__(self, assembly: Assembly, cluster: ClusterName) -> None:
        super().__init__(assembly)
        self._cluster, self._stem = cluster, cluster.stem(self.settings)
        self._dialect = Dialect("v1beta2", assembly.lab.train.capm3_api)
        self._clusters = OwnClusters(assembly)
        self._seen: object = None

    def deleting(self) -> list[Step]:
        """Raises for what is known to go wrong."""
        if self.assembly.context.pivot.get("cluster") == self._stem:
            hint = run_in_order(["devenv repivot", self._cluster.command("deprovision", self.settings)])
            raise UsageError(
                f"the cluster {self._cluster.name} holds its own objects, and cannot remove itself", hint=hint
            )
        if self._cluster not in self._clusters.live:
            return []
        self._machines = Machines(self.assembly, self._cluster)
        self._hosts = [host["metadata"]["name"] for host in self._machines.hosts()]
        return [Step("cluster", "launch", self._delete)]

    def waiting(self) -> list[Step]:
        if self._cluster not in self._clusters.live:
            return []
        wait = Wait(self._machines.wait_until_gone, self._hosts, self._nudge)
        return [Step("machines", "launch", only(wait), timeout=A_DAY)]

    def tidying(self) -> list[Step]:
        return [Step("leftovers", "launch", self._leftovers)]

    def _delete(self) -> Work:
        cluster = self._clusters.live[self._cluster]
        yield self.kubernetes.deletion(cluster)
        # Left to itself, Cluster API would begin with the control plane only when the workers are gone.
        name = cluster["spec"].get("controlPlaneRef", {}).get("name")
        if plane := name and self.kubernetes.get(*CONTROL_PLANE, name, self._cluster.namespace):
            yield self.kubernetes.deletion(plane)

    def _own(self) -> list[Object]:
        """The objects that were applied for this cluster and for no other."""
        others, keys = self._clusters.others(self._cluster), self._clusters.records.get(self._cluster, {})
        shared = {tuple(key[1:]) for record in others.values() for key in record.get("objects", [])}
        found = [self.kubernetes.get(*key) for key in keys.get("objects", [])]
        found += _labelled(self.assembly, self._cluster.namespace, f"{CLUSTER_LABEL}={self._cluster.name}")
        ours = [item for item in found if item and labels_of(item).get(LAB_LABEL) == self.assembly.context.label]
        return list({name_of(item): item for item in ours if key_of(item)[1:] not in shared}.values())

    def _leftovers(self) -> Work:
        """What the Cluster never came to own, or Kubernetes has not yet collected."""
        own = self._own()
        # A Cluster that is not the lab's may have come to use the class.
        in_use = {
            (one["spec"].get("topology") or {}).get("classRef", {}).get("name")
            for one in self.kubernetes.present(CAPI, "Cluster", self._cluster.namespace, whole=True)
        }
        if any(item["kind"] == "ClusterClass" and item["metadata"]["name"] in in_use for item in own):
            scope.notice("another cluster uses the ClusterClass, so the class and its templates stay")
            own = [item for item in own if item["kind"] != "ClusterClass" and not item["kind"].endswith("Template")]
        yield Together(map(self.kubernetes.deletion, own))
        yield Wait(wait_for, "the cluster's objects to go", partial(self._are_gone, own), timeout=300, interval=0.5)
        yield from ensure_absent(
            [self.layout.workload_kubeconfig(self._stem), images.folder_of_cluster(self.assembly, self._stem)]
        )
        yield from self.assembly.provider.ensure_no_workload_access()
        yield from fkas_of(self.assembly).ensure_removed_if_idle()
        yield Record(self._clusters.forget, self._cluster)

    def _nudge(self, news: object = None) -> None:
        """A controller that waits for another object to go looks again only after 30 s, unless its own changes."""
        api_version, place = self._dialect.api_version, self._cluster.namespace
        found = (
            item for kind, like in WAITING.items() for item in self.kubernetes.present(api_version(like), kind, place)
        )
        leaving = [item for item in found if is_leaving(item)]
        if self._seen != (now := (news, list(map(name_of, leaving)))):
            self._seen = now
            scope.in_parallel(partial(nudge, self.kubernetes), leaving)

    def _are_gone(self, objects: list[Object]) -> bool:
        self._nudge()
        for item in filter(self.kubernetes.current, objects):
            raise NotYetError(f"{name_of(item)} is still there")
        return True
