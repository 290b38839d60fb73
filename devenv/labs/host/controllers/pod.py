"""One controller in the cluster: its image and its manifest."""

import copy
import re
from functools import cached_property
from typing import TYPE_CHECKING

from devenv.backends.kube import Object
from devenv.engine.steps import Change, Step, Work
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
        self.runs_locally: bool = getattr(site.settings, f"{controller.project}_run_local", False)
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
        return self.site.images_in_use.for_pods(self.image)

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

    def deployed(self, item: Object) -> Object:
        """One of the manifest's objects; the Deployment with the lab's image, and quick to say that it is ready."""
        if item["kind"] != "Deployment":
            return item
        item = copy.deepcopy(item)
        item["spec"] |= {"replicas": int(not self.runs_locally), "minReadySeconds": 0}
        container = item["spec"]["template"]["spec"]["containers"][0]
        container["image"] = self.reference
        container.get("readinessProbe", {}).update(initialDelaySeconds=0, periodSeconds=2)
        return item

    def fetching(self) -> Step:
        def work() -> Work:
            yield from self.source.fetched()
            if not self.is_fetched:
                yield Change("create", f"{self.name}'s objects in the cache", lambda: self.parsed.artifact.ensure())

        return Step(self.step, "prepare", work, ("packages",), SLOW_NETWORK_SECONDS)
