"""Whether a cluster has the Machines that its objects ask for: so many, of that version, and with that image."""

from collections.abc import Mapping, Sequence

from devenv.backends.kube import Kubernetes, Object, is_leaving, labels_of, name_of, status_of
from devenv.engine import NotYetError
from devenv.errors import DevenvError
from devenv.model.cluster_names import ClusterName
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_dialects import CORE
from devenv.workload.own_clusters import CAPI
from devenv.workload.request import CONTROL_PLANE
from devenv.workload.template import of_kind
from devenv.workload.upgrade import TEMPLATE, image_of

CONTROL_PLANE_LABEL = f"{CORE}/control-plane"
DEPLOYMENT_LABEL = f"{CORE}/deployment-name"
OF_THE_TOPOLOGY = f"topology.{CORE}/owned"


def urls_in(objects: Sequence[Object]) -> set[str]:
    """The images that the Machines must have. It is empty if a ClusterClass's patches may choose others."""
    if any(item["spec"].get("patches") for item in of_kind(objects, "ClusterClass")):
        return set()
    return {image_of(item)[0] for item in of_kind(objects, TEMPLATE)}


class Rollout:
    """It asks the Machines themselves, since the sums in their owners' status lag behind a change."""

    def __init__(self, kubernetes: Kubernetes, cluster: ClusterName, applied: Sequence[Object]) -> None:
        self._kubernetes, self._cluster = kubernetes, cluster
        self._applied, self._urls = set(map(name_of, applied)), urls_in(applied)

    def cluster(self) -> Object:
        """Raises if nothing can come of it any more."""
        found = self._kubernetes.get(CAPI, "Cluster", self._cluster.name, self._cluster.namespace)
        if found is None or is_leaving(found):
            raise DevenvError(f"the cluster {self._cluster.name} has been deleted")
        return found

    def require_done(self, cluster: Object, machines: Sequence[Object], hosts: Mapping[str, Object]) -> None:
        """Raises NotYetError. `hosts` are by the names of their Machines."""
        if "topology" in cluster["spec"] and not _holds(cluster, "TopologyReconciled"):
            raise NotYetError("Cluster API is still working on the cluster's topology")
        for owner, spec, members in self._groups(cluster, machines):
            if len(members) != (wanted := owner["spec"].get("replicas", 1)):
                raise NotYetError(f"{name_of(owner)} has {len(members)} of {wanted} Machines")
            if status_of(owner).get("observedGeneration") != owner["metadata"]["generation"]:
                raise NotYetError(f"the controller of {name_of(owner)} has not seen its change")
            for machine in members:
                url = (hosts.get(machine["metadata"]["name"], {}).get("spec", {}).get("image") or {}).get("url", "")
                is_old = machine["spec"].get("version") != spec.get("version") or (self._urls and url not in self._urls)
                if is_old or is_leaving(machine) or _condition(machine, "UpToDate").get("status") == "False":
                    raise NotYetError(f"{name_of(machine)} is yet to be replaced")

    def _groups(self, cluster: Object, machines: Sequence[Object]) -> list[tuple[Object, Object, list[Object]]]:
        """The control plane and each MachineDeployment, with the spec that it has for Machines, and those Machines."""
        namespace, groups = self._cluster.namespace, []
        reference = cluster["spec"].get("controlPlaneRef", {})
        if reference.get("kind") == CONTROL_PLANE[1]:
            if not (plane := self._kubernetes.get(*CONTROL_PLANE, reference["name"], namespace)):
                raise NotYetError(f"there is no {reference['kind']} {reference['name']}")
            groups.append((plane, plane["spec"], [one for one in machines if CONTROL_PLANE_LABEL in labels_of(one)]))
        for item in self._kubernetes.items(CAPI, "MachineDeployment", namespace):
            is_wanted = name_of(item) in self._applied or OF_THE_TOPOLOGY in labels_of(item)
            if is_wanted and labels_of(item).get(CLUSTER_LABEL) == self._cluster.name:
                members = [one for one in machines if labels_of(one).get(DEPLOYMENT_LABEL) == item["metadata"]["name"]]
                groups.append((item, item["spec"]["template"]["spec"], members))
        return groups


def _condition(item: Object, name: str) -> Object:
    return next((one for one in status_of(item).get("conditions", []) if one["type"] == name), {})


def _holds(item: Object, name: str) -> bool:
    """For the object as it is now."""
    found = _condition(item, name)
    return found.get("status") == "True" and found.get("observedGeneration") == item["metadata"]["generation"]
