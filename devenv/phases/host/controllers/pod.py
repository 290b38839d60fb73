"""One controller in the cluster: its image, its manifest and its rollout."""

import re
from functools import cached_property, partial
from typing import TYPE_CHECKING

from devenv.backends.kube import KubernetesError, Object
from devenv.engine.steps import Change, Step, Work
from devenv.engine.waiting import NotYetError, wait_for
from devenv.model.controllers import Controller
from devenv.model.controllers_manifest import Manifest
from devenv.phases.controllers import expansion
from devenv.phases.controllers.parsing import ParsedManifest
from devenv.phases.controllers.sources import Source
from devenv.phases.host.builds import ControllerBuild
from devenv.phases.host.part import Image
from devenv.phases.prepare import SLOW_NETWORK_SECONDS

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

IMAGE_LINE = re.compile(r"^( +(?:- )?image: )\S+$", re.MULTILINE)
REPLICAS_LINE = re.compile(r"^(  replicas: )\d+$", re.MULTILINE)


class Pod:
    def __init__(self, site: "HostSite", controller: Controller) -> None:
        self.site, self.controller, self.name = site, controller, controller.name
        self.source = Source(site, controller)
        self.runs_locally: bool = getattr(site.settings, f"{controller.project}_run_local")
        self.step = f"{self.name}-manifest"

    @cached_property
    def image(self) -> Image:
        setting = self.source.image_setting.removesuffix("_IMAGE")
        name = setting if self.name == self.controller.project else self.name.upper()
        folder = self.site.settings.local_images.get(setting)
        build = ControllerBuild(self.site, name, folder, self.source) if folder else None
        return Image(name, self.source.image, "pods", build)

    @property
    def reference(self) -> str:
        """By digest, so that a new build is a new rollout, and a pod's status proves which one it runs."""
        images = self.site.images_in_use
        if self.image.name not in images.all:
            return self.source.image
        return f"{images.mirrored(self.image)}@{images.digest(self.image)}"

    @cached_property
    def parsed(self) -> ParsedManifest:
        return ParsedManifest(self.site, self.source, expansion.clusterctl_variables(self.site.settings))

    @cached_property
    def manifest(self) -> Manifest:
        return self.parsed.manifest

    @property
    def is_fetched(self) -> bool:
        return self.source.is_fetched and self.parsed.artifact.ready

    def text(self, *, for_this_cluster: bool) -> str:
        """The manifest, unexpanded, with the lab's image."""
        reference = self.reference
        text = IMAGE_LINE.sub(lambda line: f'{line[1]}"{reference}"', self.source.manifest.read_text())
        return REPLICAS_LINE.sub(r"\g<1>0", text) if self.runs_locally and for_this_cluster else text

    def fetching(self) -> Step:
        def work() -> Work:
            yield from self.source.fetched()
            if not self.is_fetched:
                yield Change("create", f"{self.name}'s objects in the cache", lambda: self.parsed.artifact.ensure())

        return Step(self.step, "prepare", work, ("packages",), SLOW_NETWORK_SECONDS)


class Rollout:
    """A Deployment, known by its name alone, so that `status` and `verify` need no manifest."""

    def __init__(self, site: "HostSite", namespace: str, name: str) -> None:
        self._kubernetes, self.namespace, self.name = site.kubernetes, namespace, name

    @classmethod
    def of(cls, site: "HostSite", manifest: Manifest) -> "Rollout":
        return cls(site, manifest.namespace, manifest.of_kind("Deployment")[0]["metadata"]["name"])

    def find(self) -> Object | None:
        return self._kubernetes.get("apps/v1", "Deployment", self.name, self.namespace)

    def is_complete(self, reference: str = "") -> bool:
        """Every replica is ready and of the newest ReplicaSet; and runs the digest that `reference` names."""
        if (deployment := self.find()) is None:
            raise NotYetError(f"there is no Deployment {self.name}")
        status, wanted = deployment.get("status", {}), deployment["spec"]["replicas"]
        counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
        if status.get("observedGeneration") != deployment["metadata"]["generation"] or counts != {wanted}:
            raise NotYetError(f"{self.name} has {status.get('readyReplicas', 0)} of {wanted} ready{self._troubles()}")
        digest = reference.partition("@")[2]
        for container in self._containers():
            if not container["imageID"].endswith(digest):
                raise NotYetError(f"{self.name} runs {container['imageID']}, not {digest}")
        return True

    def wait(self, reference: str, *, timeout: float) -> None:
        probe = partial(self.is_complete, reference)
        wait_for(f"{self.name} to roll out", probe, timeout=timeout, interval=1, evidence=partial(self.log, 15))

    def log(self, lines: int = 5000) -> str:
        texts = []
        for pod in self._pods():
            path = f"/api/v1/namespaces/{self.namespace}/pods/{pod['metadata']['name']}/log?tailLines={lines}"
            try:
                texts.append(str(self._kubernetes.request("GET", path)))
            except KubernetesError as error:
                texts.append(error.message)
        return "\n".join(texts)

    def _pods(self) -> list[Object]:
        pods = self._kubernetes.items("v1", "Pod", self.namespace)
        owned = re.compile(rf"{re.escape(self.name)}-\w+")
        return [
            pod
            for pod in pods
            if not pod["metadata"].get("deletionTimestamp")
            and any(owned.fullmatch(owner["name"]) for owner in pod["metadata"].get("ownerReferences", []))
        ]

    def _containers(self) -> list[Object]:
        return [container for pod in self._pods() for container in pod["status"].get("containerStatuses", [])]

    def _troubles(self) -> str:
        waits = filter(None, (container["state"].get("waiting") for container in self._containers()))
        return "".join(f"; {wait.get('reason')} {wait.get('message', '')}".rstrip() for wait in waits)
