"""What `verify --cluster` checks of the cluster that `provision cluster` has made, wherever its objects are."""

from collections.abc import Iterator
from functools import partial

from devenv.backends import commands
from devenv.backends.kube import labels_of
from devenv.backends.tools import tool
from devenv.components.enrollment.placement import LAB_LABEL, Placement
from devenv.core import Assembly, Check, facts
from devenv.engine import NotYetError
from devenv.errors import UsageError
from devenv.model.workload import CLUSTER_LABEL
from devenv.workload.chain import MachineChain, is_a_machines
from devenv.workload.machines import CAPI


def own_cluster(assembly: Assembly) -> str | None:
    """The name of the cluster that devenv has made."""
    found = assembly.kubernetes.present(CAPI, "Cluster", assembly.settings.namespace)
    ours = (item for item in found if labels_of(item).get(LAB_LABEL) == assembly.context.label)
    return next((item["metadata"]["name"] for item in ours), None)


def checks(assembly: Assembly) -> Iterator[Check]:
    if (name := own_cluster(assembly)) is None:
        raise UsageError("devenv has made no cluster in this lab", hint="Run `devenv provision cluster`.")
    yield Check(f"the cluster {name} has all its Machines", partial(_has_all_machines, assembly, name))
    for node, host in Placement.of(assembly.registrar).hosts.items():
        if is_a_machines(host) and labels_of(host).get(CLUSTER_LABEL) == name:
            yield Check(f"{node} is provisioned, and its Node is ready", partial(_follow, assembly, node))
    # No other program reaches the pod that FKAS is in a host lab.
    if assembly.settings.bootstrap_cluster == "embedded" or not assembly.ledger.get(facts.FKAS):
        yield Check("the cluster answers with its kubeconfig", partial(_answers, assembly, name))


def _has_all_machines(assembly: Assembly, name: str) -> None:
    cluster = assembly.kubernetes.get(CAPI, "Cluster", name, assembly.settings.namespace) or {}
    for role in "controlPlane", "workers":
        counts = cluster.get("status", {}).get(role, {})
        if (has := counts.get("replicas", 0)) != (wanted := counts.get("desiredReplicas")):
            raise NotYetError(f"its {role} has {has} of {wanted}")


def _follow(assembly: Assembly, node: str) -> None:
    for _, examine in MachineChain(assembly, Placement.of(assembly.registrar).hosts[node]).links():
        examine()


def _answers(assembly: Assembly, name: str) -> None:
    kubectl = tool("kubectl", assembly.settings.devenv_cache_dir).ensure()
    kubeconfig = f"--kubeconfig={assembly.layout.workload_kubeconfig(name)}"
    commands.run([kubectl, kubeconfig, "--cache-dir=", "get", "--raw=/api/v1/nodes"], timeout=60)
