"""CAPM3's fake API server, which stands in for the Kubernetes of machines that run none."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from devenv.backends.kube import Object, account_with_role, labels_of
from devenv.components.enrollment.host_status import state_of
from devenv.components.prepare import SLOW_NETWORK_SECONDS
from devenv.core import OnLab, Steps, facts
from devenv.engine import Change, Question, Record, Step, Work
from devenv.model.hosts import HOST_API
from devenv.model.workload import Endpoint
from devenv.workload.machines import CAPI, CONTROL_PLANE_LABEL

STEP = "fkas"
NAME = "metal3-fkas"
PORT = 3333
CLIENTS = "capi", "kcp", "capm3"
# Each program by its name here, with its place in the image.
PROGRAMS = {"fkas": "fkas", "fkas-reconciler": "reconciler"}
# It gives its first cluster this port.
USUAL_ENDPOINT = Endpoint("127.0.0.1", 20000)
READS = {
    "": ["secrets"],
    "metal3.io": ["baremetalhosts"],
    "cluster.x-k8s.io": ["machines"],
    "infrastructure.cluster.x-k8s.io": ["metal3machines"],
}


class Fkas(OnLab, ABC):
    """It keeps its clusters in memory, and one that is registered twice is spoilt. So the ledger says who was told."""

    @property
    def endpoint(self) -> Endpoint:
        known = self.ledger.get(facts.FKAS)
        return Endpoint(known["host"], known["port"]) if known else USUAL_ENDPOINT

    def validate(self) -> None:
        """Raise for what is known to go wrong."""

    def steps(self) -> Iterator[Step]:
        yield Step(STEP, "launch", partial(self._work, self.settings.cluster_name), timeout=SLOW_NETWORK_SECONDS)

    def among(self, steps: Sequence[Step]) -> list[Step]:
        """A lab's steps, with one that brings back the cluster which the ledger names."""

        def work() -> Work:
            # Asked at once, since a new API server takes a second over the first request for each kind.
            listing = partial(self.kubernetes.present, namespace=self.settings.namespace, whole=True)
            hosts, machines = (
                Question(partial(listing, *kind), 120) for kind in ((HOST_API, "BareMetalHost"), (CAPI, "Machine"))
            )
            yield from self._work(cluster := self.ledger.get(facts.FKAS)["cluster"])
            yield from self._ensure_nodes(cluster, hosts.answer(), machines.answer())

        ours = Step(STEP, "launch", work, (Steps.KUBERNETES,), SLOW_NETWORK_SECONDS, after=(Steps.TARGET,))
        # A controller that finds no API server tries again only after half a minute.
        return [ours, *(replace(s, after=(*s.after, STEP)) if s.name in CLIENTS else s for s in steps)]

    def ensure_removed(self) -> Work:
        yield from self._ensure_stopped()
        yield from (self.kubernetes.deletion(item) for item in self._account() if self.kubernetes.current(item))
        yield Record(self.ledger.forget, facts.FKAS)

    @abstractmethod
    def _ensure_running(self) -> Work: ...

    @abstractmethod
    def _ensure_stopped(self) -> Work: ...

    @abstractmethod
    def _instance(self) -> str:
        """Changes when the server starts anew."""

    @abstractmethod
    def _send(self, method: str, path: str, body: Object) -> Object: ...

    def _work(self, cluster: str) -> Work:
        yield from self.kubernetes.ensure_applied(self._account())
        yield from self._ensure_running()
        told = facts.FkasCluster(instance=self._instance(), cluster=cluster)
        if not told.items() <= self.ledger.get(facts.FKAS).items():
            yield Change("create", f"an API server for {cluster}", partial(self._register, told))

    def _ensure_nodes(self, cluster: str, hosts: list[Object], machines: list[Object]) -> Work:
        """FKAS's reconciler does this too, but needs CAPM3's webhook, and CAPM3 needs the cluster."""
        place = self.settings.namespace
        host_of = {host["spec"].get("consumerRef", {}).get("name"): host for host in hosts}
        for machine in sorted(machines, key=lambda machine: CONTROL_PLANE_LABEL not in labels_of(machine)):
            name, spec = machine["metadata"]["name"], machine["spec"]
            host = host_of.get(spec["infrastructureRef"]["name"])
            # Just after a pivot, a host has no state.
            has_system = host and spec.get("providerID") and state_of(host) in ("provisioned", "")
            if host and has_system and spec["clusterName"] == cluster:
                node = {"cluster": cluster, "namespace": place, "nodeName": name, "labels": labels_of(machine)}
                node |= {
                    "providerID": spec["providerID"],
                    "uuid": host["metadata"]["uid"],
                    "k8sversion": spec["version"],
                }
                yield Change("create", f"Node {name}", partial(self._send, "PUT", "/updateNode", node))

    def _register(self, told: facts.FkasCluster) -> None:
        answer = self._send("POST", "/register", {"cluster": told["cluster"], "namespace": self.settings.namespace})
        self.ledger.set(facts.FKAS, told | facts.FkasCluster(host=answer["Host"], port=answer["Port"]))

    def _account(self) -> list[Object]:
        return account_with_role(NAME, self.settings.namespace, READS)
