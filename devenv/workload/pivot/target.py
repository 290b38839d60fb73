"""Which cluster a lab pivots to."""

from devenv.backends.kube import status_of
from devenv.core import Assembly, facts
from devenv.errors import UsageError
from devenv.model.networks import PROVISIONING
from devenv.workload.manifests import nic_names
from devenv.workload.own_clusters import OwnClusters


def choose_target(assembly: Assembly) -> facts.Pivot:
    """The first cluster that `provision cluster` has made, if all are real. Otherwise the lab makes a second."""
    clusters, settings = OwnClusters(assembly), assembly.settings
    if not clusters.live or assembly.ledger.get(facts.FKAS):
        return facts.Pivot(target="second")
    names = [name for name in clusters.records if name in clusters.live]
    forwarded = assembly.ledger.get(facts.WORKLOAD_API).get("kubeconfig")
    for name in names:
        kubeconfig = assembly.layout.workload_kubeconfig(stem := name.stem(settings))
        if kubeconfig.exists() and (settings.bootstrap_cluster != "embedded" or kubeconfig.name == forwarded):
            workers = status_of(clusters.live[name]).get("workers", {}).get("replicas", 0)
            interface = nic_names(assembly)[PROVISIONING]
            return facts.Pivot(target="workload", cluster=stem, workers=workers, interface=interface)
    hint = f"Run `{names[0].command('provision', settings)}`."
    raise UsageError(f"the lab has no way to the cluster {names[0].name}", hint=hint)
