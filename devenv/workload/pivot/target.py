"""Which cluster a lab pivots to."""

from devenv.backends.kube import status_of
from devenv.core import Assembly, facts
from devenv.errors import UsageError
from devenv.model.networks import PROVISIONING
from devenv.workload.checks import own_cluster
from devenv.workload.cluster import nic_names
from devenv.workload.machines import CAPI


def choose_target(assembly: Assembly) -> facts.Pivot:
    """The cluster that `provision cluster` has made, if that is a real one. Otherwise the lab makes a second."""
    name, ledger = own_cluster(assembly), assembly.ledger
    if name is None or ledger.get(facts.FKAS):
        return facts.Pivot(target="second")
    is_in_reach = assembly.settings.bootstrap_cluster != "embedded" or ledger.get(facts.WORKLOAD_API)
    if not (is_in_reach and assembly.layout.workload_kubeconfig(name).exists()):
        raise UsageError(f"the lab has no kubeconfig of the cluster {name}", hint="Run `devenv provision cluster`.")
    cluster = assembly.kubernetes.get(CAPI, "Cluster", name, assembly.settings.namespace) or {}
    workers = status_of(cluster).get("workers", {}).get("replicas", 0)
    return facts.Pivot(target="workload", cluster=name, workers=workers, interface=nic_names(assembly)[PROVISIONING])
