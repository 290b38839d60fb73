"""What `verify --cluster` checks of the clusters that `provision cluster` has made, wherever their objects are."""

from collections.abc import Iterator
from functools import partial

from devenv.backends import commands
from devenv.backends.kube import labels_of
from devenv.backends.tools import tool
from devenv.components.enrollment.placement import Placement
from devenv.core import Assembly, Check
from devenv.engine import NotYetError
from devenv.errors import UsageError
from devenv.model.cluster_names import ClusterName
from devenv.model.workload import CLUSTER_LABEL
from devenv.workload.chain import MachineChain, is_a_machines
from devenv.workload.fkas_choice import fkas_of
from devenv.workload.own_clusters import CAPI, OwnClusters


def checks(assembly: Assembly) -> Iterator[Check]:
    if not (clusters := OwnClusters(assembly).live):
        raise UsageError("devenv has made no cluster in this lab", hint="Run `devenv provision cluster`.")
    hosts = Placement.of(assembly.registrar).hosts
    for cluster, item in clusters.items():
        name = cluster.stem(assembly.settings)
        yield Check(f"the cluster {name} has all its Machines", partial(_has_all_machines, assembly, cluster))
        for node, host in hosts.items():
            if is_a_machines(host) and (host["metadata"]["namespace"], labels_of(host).get(CLUSTER_LABEL)) == cluster:
                yield Check(f"{node} is provisioned, and its Node is ready", partial(_follow, assembly, node))
        # No other program reaches the pod that FKAS is in a host lab.
        if assembly.settings.bootstrap_cluster == "embedded" or not fkas_of(assembly).serves(item):
            subject = "the cluster" if len(clusters) == 1 else f"the cluster {name}"
            yield Check(f"{subject} answers with its kubeconfig", partial(_answers, assembly, name))


def _has_all_machines(assembly: Assembly, name: ClusterName) -> None:
    cluster = assembly.kubernetes.get(CAPI, "Cluster", name.name, name.namespace) or {}
    for role in "controlPlane", "workers":
        counts = cluster.get("status", {}).get(role, {})
        wanted = counts.get("desiredReplicas", 0 if role == "workers" else None)
        if (has := counts.get("replicas", 0)) != wanted:
            raise NotYetError(f"its {role} has {has} of {wanted}")


def _follow(assembly: Assembly, node: str) -> None:
    for _, examine in MachineChain(assembly, Placement.of(assembly.registrar).hosts[node]).links():
        examine()


def _answers(assembly: Assembly, name: str) -> None:
    kubectl = tool("kubectl", assembly.settings.devenv_cache_dir).ensure()
    kubeconfig = f"--kubeconfig={assembly.layout.workload_kubeconfig(name)}"
    commands.run([kubectl, kubeconfig, "--cache-dir=", "get", "--raw=/api/v1/nodes"], timeout=60)
