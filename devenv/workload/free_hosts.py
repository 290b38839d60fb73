"""The hosts that wait for a Machine, and the Machines that wait for a host."""

import time
from collections.abc import Iterable, Sequence
from functools import partial

from devenv.backends.kube import Kubernetes, Object, is_leaving, name_of, status_of
from devenv.components.enrollment import states
from devenv.components.enrollment.host_status import is_free, nudge
from devenv.components.enrollment.placement import hosts_in
from devenv.core import Assembly, OnLab
from devenv.engine import Change, Together
from devenv.errors import DevenvError
from devenv.model.cluster_names import ClusterName
from devenv.model.workload_dialects import Dialect

NO_HOST = "no available host"
SECONDS_TO_CHOOSE = 20


def without_lost_data(kubernetes: Kubernetes, host: Object) -> Object:
    """CAPM3 leaves a host pointing at the Secrets of its last Machine, and BMO would wait for those in silence."""
    names = {field: (host["spec"].get(field) or {}).get("name") for field in ("metaData", "networkData")}
    place = host["metadata"]["namespace"]
    return {field: None for field, name in names.items() if name and not kubernetes.get("v1", "Secret", name, place)}


def forgetting_lost_data(kubernetes: Kubernetes, namespace: str) -> Together:
    """For a template that gives its hosts no such Secrets."""
    edits = ((host, without_lost_data(kubernetes, host)) for host in hosts_in(kubernetes, namespace) if is_free(host))
    return Together(
        Change("update", name_of(host), partial(kubernetes.patch, host, {"spec": spec})) for host, spec in edits if spec
    )


class Shortage(OnLab):
    """Ends the wait for a Machine that CAPM3 finds no host for, unless one may be about to come free."""

    def __init__(self, assembly: Assembly, cluster: ClusterName) -> None:
        super().__init__(assembly)
        self._cluster, self._since = cluster, 0.0

    def look(self, without_host: Iterable[Object], machines: Sequence[Object], hosts: Iterable[Object]) -> None:
        refused = [machine for machine in without_host if _was_refused(machine)]
        are_at_rest = (states.of_host(host["metadata"]["name"], host).is_ready for host in hosts)
        if not refused or any(map(is_leaving, machines)) or not all(are_at_rest):
            self._since = 0
        elif not self._since:
            self._since = time.monotonic()
            for machine in refused:  # CAPM3 would look again only after 30 s.
                nudge(self.kubernetes, self._infrastructure(machine))
        elif time.monotonic() - self._since > SECONDS_TO_CHOOSE:
            selector = self._infrastructure(refused[0]).get("spec", {}).get("hostSelector")
            wish = f" that fits its hostSelector {selector}" if selector else ""
            raise DevenvError(
                f"CAPM3 finds no free host in the namespace {self._cluster.namespace} for {name_of(refused[0])}{wish}",
                hint="Add or free a host, or give one the labels with NODE_<N>_LABELS and `devenv up`. "
                f"Then `{self._cluster.command('provision', self.settings)}` waits again.",
            )

    def _infrastructure(self, machine: Object) -> Object:
        api_version = Dialect("v1beta2", self.lab.train.capm3_api).api_version("Metal3Cluster")
        name = machine["spec"]["infrastructureRef"]["name"]
        return self.kubernetes.get(api_version, "Metal3Machine", name, self._cluster.namespace) or machine


def _was_refused(machine: Object) -> bool:
    return any(NO_HOST in one.get("message", "").lower() for one in status_of(machine).get("conditions", []))
