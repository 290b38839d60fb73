"""CAPM3's fake API server, which stands in for the Kubernetes of machines that run none."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from devenv.backends.kube import Object, account_with_role, labels_of
from devenv.backends.services import Service, Services
from devenv.components.enrollment.host_status import state_of
from devenv.components.enrollment.placement import place_of
from devenv.components.prepare import SLOW_NETWORK_SECONDS
from devenv.core import Assembly, OnLab, Steps, facts
from devenv.engine import Change, Question, Record, Step, Work, scope
from devenv.model.cluster_names import ClusterName
from devenv.model.hosts import HOST_API
from devenv.model.workload import Endpoint
from devenv.workload.own_clusters import CAPI
from devenv.workload.request import endpoint_of
from devenv.workload.rollout import CONTROL_PLANE_LABEL

STEP = "fkas"
NAME = "metal3-fkas"
PORT = 3333
CLIENTS = "capi", "kcp", "capm3"
# Each program by its name here, with its place in the image.
PROGRAMS = {"fkas": "fkas", "fkas-reconciler": "reconciler"}
LOOPBACK = "127.0.0.1"
# It gives its clusters these ports, in turn.
PORTS = range(20000, 24001)
KUBELETS = "kubelets"
READS = {
    "": ["secrets"],
    "metal3.io": ["baremetalhosts"],
    "cluster.x-k8s.io": ["machines"],
    "infrastructure.cluster.x-k8s.io": ["metal3machines"],
}


class Fkas(OnLab, ABC):
    """It keeps its clusters in memory, cannot forget one, and spoils one that is registered twice.

    So the ledger says what it was told. `services` run the program that makes its Nodes follow their hosts.
    """

    def __init__(self, assembly: Assembly, services: Services | None) -> None:
        super().__init__(assembly)
        self._supervisor = services

    @property
    def told(self) -> facts.FkasClusters:
        known = self.ledger.get(facts.FKAS)
        if "cluster" not in known:
            return known
        name = str(ClusterName(self.settings.namespace, known["cluster"]))
        return {"instance": known["instance"], "host": known["host"], "ports": {name: known["port"]}, "used": [name]}

    def endpoint(self, cluster: ClusterName) -> Endpoint:
        """For a cluster that is not registered, it is the one that it is likely to get."""
        ports = self.told.get("ports", {})
        next_port = max(ports.values(), default=PORTS[0] - 1) + 1
        return Endpoint(self.told.get("host", LOOPBACK), ports.get(str(cluster), next_port))

    def serves(self, cluster: Object) -> bool:
        endpoint = endpoint_of(cluster)
        return endpoint.get("port") in PORTS and endpoint.get("host") == self.told.get("host")

    def validate(self, cluster: ClusterName) -> None:
        """Raise for what is known to go wrong."""

    def steps(self, cluster: ClusterName) -> Iterator[Step]:
        yield Step(STEP, "launch", partial(self._work, cluster), timeout=SLOW_NETWORK_SECONDS)

    def among(self, steps: Sequence[Step]) -> list[Step]:
        """A lab's steps, with one that brings back the clusters that FKAS had."""
        ours = Step(STEP, "launch", self._work, (Steps.KUBERNETES,), SLOW_NETWORK_SECONDS, after=(Steps.TARGET,))
        # A controller that finds no API server tries again only after half a minute.
        return [ours, *(replace(s, after=(*s.after, STEP)) if s.name in CLIENTS else s for s in steps)]

    def mark_used(self, cluster: ClusterName) -> None:
        self.ledger.set(facts.FKAS, self.told | {"used": sorted({*self.told.get("used", []), str(cluster)})})

    def ensure_removed_if_idle(self) -> Work:
        if any(map(self.serves, self._whole(CAPI, "Cluster"))):
            return
        if self._supervisor:
            yield from self._supervisor.ensure_removed(KUBELETS)
        yield from self._ensure_stopped()
        yield from (self.kubernetes.deletion(item) for item in self._account() if self.kubernetes.current(item))
        yield Record(self.ledger.forget, facts.FKAS)

    @abstractmethod
    def ask_cluster(self, port: int, method: str, path: str, body: Object | None = None) -> Object:
        """A request to the API of one of its clusters. A body is a merge patch."""

    @abstractmethod
    def _ensure_running(self) -> Work: ...

    @abstractmethod
    def _ensure_stopped(self) -> Work: ...

    @abstractmethod
    def _instance(self) -> str:
        """Changes when the server starts anew."""

    @abstractmethod
    def _send(self, method: str, path: str, body: Object) -> Object: ...

    def _whole(self, api_version: str, kind: str) -> list[Object]:
        return self.kubernetes.present(api_version, kind, whole=True)

    def _is_spoilt_for(self, cluster: ClusterName) -> bool:
        """It holds the certificates and the Nodes of an earlier cluster of that name."""
        if str(cluster) not in self.told.get("used", []) or self.told["instance"] != self._instance():
            return False
        return self.kubernetes.get(CAPI, "Cluster", cluster.name, cluster.namespace) is None

    def _work(self, cluster: ClusterName | None = None) -> Work:
        if cluster and self._is_spoilt_for(cluster):
            scope.notice(f"FKAS restarts to forget an earlier {cluster.name}; its other clusters keep only their Nodes")
            yield Record(self.ledger.set, facts.FKAS, self.told | facts.FkasClusters(instance=""))
            yield from self._ensure_stopped()
        yield from self.kubernetes.ensure_applied(self._account())
        yield from self._ensure_running()
        if self.told.get("instance") != self._instance():
            yield from self._ensure_all_are_back()
        if cluster and str(cluster) not in self.told.get("ports", {}):
            yield Change("create", f"an API server for {cluster.name}", partial(self._register, cluster))
        if self._supervisor:
            argv = [sys.executable, "-I", "-m", "devenv.workload.kubelets", str(self.ledger.folder)]
            is_outside = self.settings.bootstrap_cluster != "embedded"
            yield from self._supervisor.ensure_running(Service(KUBELETS, argv, on_host_network=is_outside))

    def _ensure_all_are_back(self) -> Work:
        """Each on the port that it had. A cluster that never gets a Node fills any gap."""
        # Asked at once, since a new API server takes a second over the first request for each kind.
        kinds = (CAPI, "Cluster"), (HOST_API, "BareMetalHost"), (CAPI, "Machine")
        clusters, hosts, machines = [Question(partial(self._whole, *kind), 120) for kind in kinds]
        names = {endpoint_of(item)["port"]: ClusterName.of(item) for item in filter(self.serves, clusters.answer())}
        for port in range(PORTS[0], max(names, default=0) + 1):
            name = names.get(port, ClusterName("", f"gap-{port}"))
            # Until all are back the ledger says nothing, and registering twice harms no cluster without a Node.
            request = {"cluster": name.name, "namespace": name.namespace}
            yield Change("create", f"an API server for {name.name}", partial(self._send, "POST", "/register", request))
        ports = {str(name): port for port, name in names.items()}
        told = facts.FkasClusters(instance=self._instance(), ports=ports, used=sorted(ports))
        yield Record(self.ledger.set, facts.FKAS, told | ({"host": self.told["host"]} if ports else {}))
        yield from self._ensure_nodes(set(names.values()), hosts.answer(), machines.answer())

    def _ensure_nodes(self, clusters: set[ClusterName], hosts: list[Object], machines: list[Object]) -> Work:
        """FKAS's reconciler does this too, but needs CAPM3's webhook, and CAPM3 needs the cluster."""
        host_of = {(one["metadata"]["namespace"], one["spec"].get("consumerRef", {}).get("name")): one for one in hosts}
        for machine in sorted(machines, key=lambda machine: CONTROL_PLANE_LABEL not in labels_of(machine)):
            (place, name), spec = place_of(machine), machine["spec"]
            host = host_of.get((place, spec["infrastructureRef"]["name"]))
            # Just after a pivot, a host has no state.
            has_system = host and spec.get("providerID") and state_of(host) in ("provisioned", "")
            if host and has_system and (place, spec["clusterName"]) in clusters:
                node = {"cluster": spec["clusterName"], "namespace": place, "nodeName": name}
                node |= {"labels": labels_of(machine), "providerID": spec["providerID"]}
                node |= {"uuid": host["metadata"]["uid"], "k8sversion": spec["version"]}
                yield Change("create", f"Node {name}", partial(self._send, "PUT", "/updateNode", node))

    def _register(self, cluster: ClusterName) -> None:
        answer = self._send("POST", "/register", {"cluster": cluster.name, "namespace": cluster.namespace})
        ports = self.told.get("ports", {}) | {str(cluster): answer["Port"]}
        self.ledger.set(facts.FKAS, self.told | facts.FkasClusters(host=answer["Host"], ports=ports))

    def _account(self) -> list[Object]:
        return account_with_role(NAME, self.settings.namespace, READS)
