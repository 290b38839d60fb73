"""Following a Deployment and its pods."""

import re
from collections.abc import Iterator
from functools import partial

from devenv.backends.kube import Kubernetes, KubernetesError, Object, status_of
from devenv.engine import NotYetError, wait_for
from devenv.model.controllers_manifest import Manifest

OBSTACLES = (("ReplicaFailure", "True"), ("PodScheduled", "False"))


class Rollout:
    """A Deployment, known by its name alone, so that `status` and `verify` need no manifest."""

    def __init__(self, kubernetes: Kubernetes, namespace: str, name: str) -> None:
        self._kubernetes, self.namespace, self.name = kubernetes, namespace, name

    @classmethod
    def of(cls, kubernetes: Kubernetes, manifest: Manifest) -> "Rollout":
        return cls(kubernetes, manifest.namespace, manifest.of_kind("Deployment")[0]["metadata"]["name"])

    def find(self) -> Object | None:
        return self._kubernetes.get("apps/v1", "Deployment", self.name, self.namespace)

    def is_complete(self, reference: str = "") -> bool:
        """Every replica is ready and of the newest ReplicaSet; and runs the digest that `reference` names."""
        if (deployment := self.find()) is None:
            raise NotYetError(f"there is no Deployment {self.name}")
        status, wanted = deployment.get("status", {}), deployment["spec"]["replicas"]
        counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
        if status.get("observedGeneration") != deployment["metadata"]["generation"] or counts != {wanted}:
            ready = status.get("readyReplicas", 0)
            raise NotYetError("; ".join([f"{self.name} has {ready} of {wanted} ready", *self._troubles(deployment)]))
        digest = reference.partition("@")[2]
        for container in self._containers():
            if not container["imageID"].endswith(digest):
                raise NotYetError(f"{self.name} runs {container['imageID']}, not {digest}")
        return True

    def wait(self, reference: str, *, timeout: float) -> None:
        probe = partial(self.is_complete, reference)
        wait_for(f"{self.name} to roll out", probe, timeout=timeout, interval=1, evidence=partial(self.log, 15))

    def restart(self) -> None:
        """Delete the pods, and wait for those that take their place."""
        old = self._pods()
        for pod in old:
            self._kubernetes.delete(pod)
        fact = f"the pods of {self.name} to end"
        wait_for(fact, lambda: not any(map(self._kubernetes.current, old)), timeout=300, interval=0.5)
        self.wait("", timeout=900)

    def log(self, lines: int = 5000, *, container: str = "", stamped: bool = False) -> str:
        """Of all containers, each under its name if there are several, or of one."""
        texts = []
        for pod in self._pods():
            names = [one["name"] for key in ("initContainers", "containers") for one in pod["spec"].get(key, [])]
            path = f"/api/v1/namespaces/{self.namespace}/pods/{pod['metadata']['name']}/log?tailLines={lines}"
            path += "&timestamps=true" if stamped else ""
            for name in [container] if container else names:
                if len(names) > 1 and not container:
                    texts.append(f"The container {name}:")
                try:
                    texts.append(str(self._kubernetes.request("GET", f"{path}&container={name}")))
                except KubernetesError as error:
                    texts.append(error.message)
        return "\n".join(texts)

    def has_no_pods(self) -> bool:
        return not self._pods(even_leaving=True)

    def _pods(self, *, even_leaving: bool = False) -> list[Object]:
        pods = self._kubernetes.items("v1", "Pod", self.namespace)
        owned = re.compile(rf"{re.escape(self.name)}-\w+")
        return [
            pod
            for pod in pods
            if (even_leaving or not pod["metadata"].get("deletionTimestamp"))
            and any(owned.fullmatch(owner["name"]) for owner in pod["metadata"].get("ownerReferences", []))
        ]

    def _containers(self) -> list[Object]:
        keys = "initContainerStatuses", "containerStatuses"
        return [container for pod in self._pods() for key in keys for container in pod["status"].get(key, [])]

    def _troubles(self, deployment: Object) -> Iterator[str]:
        """Why a pod is not made, not placed or not started, none of which shows in a log."""
        conditions = [one for item in (deployment, *self._pods()) for one in status_of(item).get("conditions", [])]
        obstacles = [one for one in conditions if (one["type"], one["status"]) in OBSTACLES]
        waits = filter(None, (container["state"].get("waiting") for container in self._containers()))
        return (f"{one.get('reason')} {one.get('message', '')}".rstrip() for one in (*obstacles, *waits))
