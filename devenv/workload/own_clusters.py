"""The workload clusters that devenv has made in a lab, and which of them a command means."""

import contextlib
from functools import cached_property
from itertools import count

from devenv.backends.kube import Object, labels_of
from devenv.components.enrollment.placement import LAB_LABEL
from devenv.core import OnLab, facts
from devenv.engine import NotYetError
from devenv.errors import UsageError
from devenv.model.cluster_names import ClusterName
from devenv.model.workload_dialects import CORE

# Every train serves this version, whichever the objects were written in.
CAPI = f"{CORE}/v1beta2"


class OwnClusters(OnLab):
    """As they were when it first looked. A lab that cannot be asked has only those that its ledger names."""

    @cached_property
    def live(self) -> dict[ClusterName, Object]:
        found: list[Object] = []
        if facts.is_up(self.ledger) and self.ledger.get(facts.HAD_CONTROLLERS):
            with contextlib.suppress(NotYetError):
                found = self.kubernetes.items(CAPI, "Cluster")
        ours = (item for item in found if labels_of(item).get(LAB_LABEL) == self.assembly.context.label)
        return {ClusterName.of(item): item for item in ours}

    @cached_property
    def records(self) -> dict[ClusterName, facts.OwnCluster]:
        """Oldest first, and with those of which the user has deleted the Cluster and left the rest."""
        recorded = {ClusterName.parse(name): one for name, one in self.ledger.get(facts.OWN_CLUSTERS).items()}
        return {name: facts.OwnCluster(number=0) for name in self.live if name not in recorded} | recorded

    def named(self, name: str | None, namespace: str | None) -> ClusterName:
        """Without a namespace, it is the cluster of that name in the lab's namespace, or else in the only other."""
        usual = ClusterName(namespace or self.settings.namespace, name or self.settings.cluster_name)
        namesakes = [one for one in self.records if one.name == usual.name]
        if namespace or usual in namesakes or not namesakes:
            return usual
        if len(namesakes) > 1:
            raise UsageError(f"there are several clusters named {usual.name}", hint=self.choices())
        return namesakes[0]

    def choices(self) -> str:
        listed = ", ".join(f"`{one.name} --namespace {one.namespace}`" for one in self.records)
        return f"Name one of these: {listed}."

    def number_of(self, cluster: ClusterName) -> int:
        if cluster in self.records:
            return self.records[cluster]["number"]
        taken = {record["number"] for record in self.records.values()}
        return next(number for number in count() if number not in taken)

    def options_of(self, cluster: ClusterName) -> facts.ClusterOptions:
        return self.records[cluster].get("options", {}) if cluster in self.live else {}

    def others(self, cluster: ClusterName) -> dict[ClusterName, facts.OwnCluster]:
        return {name: record for name, record in self.records.items() if name != cluster}

    def remember(self, cluster: ClusterName, record: facts.OwnCluster) -> None:
        """The objects of its earlier runs stay the cluster's, so that they go with it."""
        earlier = self.records.get(cluster, {}).get("objects", [])
        record["objects"] = list({tuple(key[1:]): key for key in [*earlier, *record["objects"]]}.values())
        self.ledger.update(facts.OWN_CLUSTERS, lambda known: known | {str(cluster): record})

    def forget(self, cluster: ClusterName) -> None:
        self.ledger.update(facts.OWN_CLUSTERS, lambda known: {k: v for k, v in known.items() if k != str(cluster)})
