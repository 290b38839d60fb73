"""The clusters to which a host lab can pivot. The cluster that `up` made runs on beside them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from devenv.backends.files import ensure_absent
from devenv.components import prepare
from devenv.components.workload_target import ensure_answering
from devenv.core import Platform, Restart, Steps, facts, kinds
from devenv.engine import A_DAY, Change, Record, Step, Work
from devenv.labs.host import removal
from devenv.labs.host.clusters import attachments
from devenv.labs.host.clusters.attachments import Attachment
from devenv.labs.host.clusters.base import Cluster
from devenv.labs.host.clusters.kind import KindCluster

SECOND_KUBERNETES = "target-kubernetes"


class SecondKindCluster(KindCluster):
    """Its node is on the lab's networks, so that it can take Ironic's address."""

    name = "target"
    made_from = facts.CLUSTER.of(name)

    @property
    def kubeconfig(self) -> Path:
        return self.layout.target_kubeconfig

    @property
    def attachments(self) -> list[Attachment]:
        return attachments.of_node(self.lab, of_target=True)

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("target-kind", [self.program.artifact], needs=())
        needs = "target-kind", self._image.step, Steps.KUBERNETES, Steps.BRIDGES
        yield Step(SECOND_KUBERNETES, "launch", self._kubernetes, needs, timeout=1200)
        yield Step(Steps.TARGET, "launch", self._cluster, (SECOND_KUBERNETES,))

    def restarts(self) -> dict[str, Restart]:
        return {self.service: Restart(self.stop, (SECOND_KUBERNETES, Steps.TARGET))}

    def ensure_removed(self) -> Work:
        ledger, links = self.ledger, [attachment.link for attachment in self.attachments]
        yield Record(ledger.forget, self.made_from)
        for kind, names in (kinds.VETH, links), (kinds.KIND_CLUSTER, [self.name]):
            for resource in ledger.resources:
                if resource.kind == kind.name and resource.name in names:
                    yield Change("remove", f"{kind.name} {resource.name}", partial(removal.undo, ledger, resource))
        yield from ensure_absent([self.kubeconfig, *(file.path for file in self.files())])


@dataclass
class WorkloadCluster(Cluster):
    platform: Platform

    @property
    def kubeconfig(self) -> Path:
        return self.layout.workload_kubeconfig(self.context.pivot["cluster"])

    def steps(self) -> Iterator[Step]:
        work = partial(ensure_answering, self.context, self.platform, self.kubernetes)
        yield Step(Steps.TARGET, "launch", work, (Steps.BMCS, Steps.BRIDGES, Steps.VLANS), A_DAY)
