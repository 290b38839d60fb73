"""CAPM3's fake API server, which stands in for the Kubernetes of machines that run none."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

from devenv.backends.kube import Object
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.model.workload import Endpoint
from devenv.phases import manifests
from devenv.phases.prepare import SLOW_NETWORK_SECONDS
from devenv.phases.site import Site

STEP = "fkas"
FACT = "fkas"
NAME = "metal3-fkas"
PORT = 3333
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


def fkas_of(site: Site) -> "Fkas":
    from devenv.phases.embedded.site import EmbeddedSite
    from devenv.phases.provision.fkas_pod import FkasPod
    from devenv.phases.provision.fkas_processes import FkasProcesses

    return FkasProcesses(site) if isinstance(site, EmbeddedSite) else FkasPod(site)


class Fkas(ABC):
    """It keeps its clusters in memory, and one that is registered twice is spoilt. So the ledger says who was told."""

    def __init__(self, site: Site) -> None:
        self._site = site

    @property
    def endpoint(self) -> Endpoint:
        known = self._site.ledger.fact(FACT)
        return Endpoint(known["host"], known["port"]) if known else USUAL_ENDPOINT

    def refuse(self) -> None:  # noqa: B027
        """Raise for what is known to go wrong."""

    def steps(self) -> Iterator[Step]:
        yield Step(STEP, "launch", self._work, timeout=SLOW_NETWORK_SECONDS)

    def removed(self) -> Work:
        yield from self._stopped()
        kubernetes = self._site.kubernetes
        for item in self._account():
            if kubernetes.get(item["apiVersion"], item["kind"], NAME, self._site.settings.namespace):
                yield manifests.deletion(self._site, item)
        yield Confirm(partial(self._site.ledger.record, **{FACT: None}))

    @abstractmethod
    def _running(self) -> Work: ...

    @abstractmethod
    def _stopped(self) -> Work: ...

    @abstractmethod
    def _instance(self) -> str:
        """Changes when the server starts anew."""

    @abstractmethod
    def _post(self, path: str, body: Object) -> Object: ...

    def _work(self) -> Work:
        settings = self._site.settings
        yield from self._site.kubernetes.applied(self._account())
        yield from self._running()
        told = {"instance": self._instance(), "cluster": settings.cluster_name}
        if not told.items() <= self._site.ledger.fact(FACT, {}).items():
            yield Change("create", f"an API server for {settings.cluster_name}", partial(self._register, told))

    def _register(self, told: Object) -> None:
        answer = self._post("/register", {"cluster": told["cluster"], "namespace": self._site.settings.namespace})
        self._site.ledger.record(**{FACT: told | {"host": answer["Host"], "port": answer["Port"]}})

    def _object(self, api_version: str, kind: str, **fields: Any) -> Object:
        place = {} if kind.startswith("Cluster") else {"namespace": self._site.settings.namespace}
        return {"apiVersion": api_version, "kind": kind, "metadata": {"name": NAME, **place}, **fields}

    def _account(self) -> list[Object]:
        rbac = "rbac.authorization.k8s.io"
        verbs = ["get", "list", "watch"]
        rules = [{"apiGroups": [group], "resources": kinds, "verbs": verbs} for group, kinds in READS.items()]
        subject = {"kind": "ServiceAccount", "name": NAME, "namespace": self._site.settings.namespace}
        role = {"apiGroup": rbac, "kind": "ClusterRole", "name": NAME}
        return [
            self._object("v1", "ServiceAccount"),
            self._object(f"{rbac}/v1", "ClusterRole", rules=rules),
            self._object(f"{rbac}/v1", "ClusterRoleBinding", subjects=[subject], roleRef=role),
        ]
