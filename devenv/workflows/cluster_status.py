"""The `clusters` of the status document: Cluster API's Clusters and Machines, in every namespace."""

from collections import defaultdict
from collections.abc import Sequence

from devenv.backends.kube import Kubernetes, NotServedError, Object, is_true, labels_of, status_of
from devenv.documents import ClusterStatus, MachineStatus, NodeStatus
from devenv.model.workload_dialects import CORE

CAPI = f"{CORE}/v1beta2"


def fetch(kubernetes: Kubernetes) -> tuple[list[Object], list[Object]]:
    try:
        clusters = kubernetes.items(CAPI, "Cluster")
        return clusters, kubernetes.items(CAPI, "Machine") if clusters else []
    except NotServedError:
        return [], []


def describe(clusters: list[Object], machines: list[Object], hosts: Sequence[NodeStatus]) -> list[ClusterStatus]:
    nodes = {(host["namespace"], host["consumer"]): host["name"] for host in hosts}
    members: dict[tuple[str, str], list[MachineStatus]] = defaultdict(list)
    for machine in machines:
        spec, place = machine["spec"], machine["metadata"]["namespace"]
        members[place, spec["clusterName"]].append(
            MachineStatus(
                name=machine["metadata"]["name"],
                role="control-plane" if f"{CORE}/control-plane" in labels_of(machine) else "worker",
                phase=_phase(machine),
                ready=is_true(machine, "NodeReady"),
                version=spec.get("version", ""),
                node=nodes.get((place, "{kind} {name}".format_map(spec["infrastructureRef"]))),
            )
        )

    def one(cluster: Object) -> ClusterStatus:
        place, name = cluster["metadata"]["namespace"], cluster["metadata"]["name"]
        own = sorted(members[place, name], key=lambda machine: (machine["role"], machine["name"]))
        version = ", ".join(sorted({machine["version"] for machine in own} - {""}))
        return ClusterStatus(name=name, namespace=place, phase=_phase(cluster), version=version, machines=own)

    return list(map(one, clusters))


def _phase(item: Object) -> str:
    return str(status_of(item).get("phase", "Pending"))
