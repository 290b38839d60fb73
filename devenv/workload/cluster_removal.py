"""`deprovision cluster`: removes the cluster that devenv made, whatever CLUSTER_NAME has come to say."""

from functools import partial

from devenv.backends.files import absent
from devenv.backends.kube import Object, name_of
from devenv.engine.steps import Confirm, Step, Together, Work
from devenv.engine.waiting import NotYetError, wait_for
from devenv.model.trains import Train
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_dialects import GROUPS, Dialect
from devenv.phases import manifests
from devenv.phases.direct import A_DAY
from devenv.phases.provision import fkas
from devenv.phases.provision.cluster import kubeconfig_of
from devenv.phases.provision.machines import Machines, labels_of
from devenv.phases.site import Site

KINDS = (*GROUPS, "IPPool")


class ClusterRemoval:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._dialect = Dialect("v1beta2", Train(site.settings).capm3_api)
        self.names = sorted({labels_of(item)[CLUSTER_LABEL] for item in self._ours(*KINDS)})

    def steps(self) -> list[Step]:
        return [
            Step("cluster", "launch", self._clusters, timeout=A_DAY),
            Step("leftovers", "launch", self._leftovers, ("cluster",)),
        ]

    def _ours(self, *kinds: str) -> list[Object]:
        site = self._site
        return [
            item
            for kind in kinds
            for item in site.kubernetes.present(self._dialect.api_version(kind), kind, site.settings.namespace)
            if labels_of(item).get(manifests.LAB_LABEL) == site.label and CLUSTER_LABEL in labels_of(item)
        ]

    def _clusters(self) -> Work:
        for cluster in self._ours("Cluster"):
            machines = Machines(self._site, cluster["metadata"]["name"])
            hosts = [host["metadata"]["name"] for host in machines.hosts()]
            yield manifests.deletion(self._site, cluster)
            # Left to itself, Cluster API would begin with the control plane only when the workers are gone.
            yield from (manifests.deletion(self._site, item) for item in self._ours("KubeadmControlPlane"))
            yield Confirm(partial(machines.wait_until_gone, hosts))

    def _leftovers(self) -> Work:
        """What the Cluster never came to own, or Kubernetes has not yet collected."""
        yield Together(manifests.deletion(self._site, item) for item in self._ours(*KINDS))
        yield Confirm(partial(wait_for, "the cluster's objects to go", self._are_gone, timeout=300, interval=0.5))
        yield from absent(kubeconfig_of(self._site, name) for name in self.names)
        yield from fkas.fkas_of(self._site).removed()

    def _are_gone(self) -> bool:
        if left := self._ours(*KINDS):
            raise NotYetError(f"{name_of(left[0])} is still there")
        return True
