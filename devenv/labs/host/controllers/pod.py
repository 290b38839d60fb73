"""One controller in the cluster: its image and its manifest."""

import copy
import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from devenv.backends.kube import Object
from devenv.components.controllers import expansion
from devenv.components.controllers.parsing import ParsedManifest
from devenv.components.controllers.sources import Source
from devenv.components.prepare import SLOW_NETWORK_SECONDS
from devenv.core import InContext, Steps
from devenv.engine import Step
from devenv.labs.host.builds import ControllerBuild
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.controllers.arguments import with_arguments
from devenv.labs.host.part import Image
from devenv.model.controllers import Controller
from devenv.model.controllers_manifest import Manifest

IMAGE_LINE = re.compile(r"^( +(?:- )?image: )\S+$", re.MULTILINE)
REPLICAS_LINE = re.compile(r"^(  replicas: )\d+$", re.MULTILINE)


@dataclass(eq=False)
class Pod(InContext):
    catalog: ImageCatalog
    controller: Controller

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.controller.name
        self.source = Source(self.context, self.controller)
        self.parsed = ParsedManifest(self.source, partial(expansion.clusterctl_variables, self.settings))
        self.runs_locally: bool = getattr(self.settings, f"{self.controller.project}_run_local", False)
        self.arguments = self.controller.users_arguments(self.settings)
        self.step = f"{self.name}-manifest"

    @cached_property
    def image(self) -> Image:
        setting = self.source.image_setting.removesuffix("_IMAGE")
        name = setting if self.name == self.controller.project else self.name.upper()
        folder = self.settings.local_images.get(setting) or self._folder_of_a_clone()
        build = ControllerBuild(self.context, self.catalog.runtime, name, folder, self.source) if folder else None
        return Image(name, self.source.image, "pods", build)

    def _folder_of_a_clone(self) -> Path | None:
        """No image is published of a fork, a commit or a topic branch, so it is built. The folder only names it."""
        source, project = self.source, self.controller.project
        is_named = source.given(source.image_setting, "{}_TAG") or self.lab.train.published_tag(project)
        if source.kind != "clone" or is_named or self.runs_locally:
            return None
        return Path(source.describe(), self.controller.image_name)

    @property
    def reference(self) -> str:
        return self.catalog.for_pods(self.image)

    @property
    def manifest(self) -> Manifest:
        return self.parsed.manifest

    def text(self, *, for_this_cluster: bool) -> str:
        """The manifest, unexpanded, with the lab's image."""
        reference = self.reference
        text = IMAGE_LINE.sub(lambda line: f'{line[1]}"{reference}"', self.source.manifest.read_text())
        if not for_this_cluster:
            return text
        return REPLICAS_LINE.sub(r"\g<1>0", text) if self.runs_locally else with_arguments(text, self.arguments)

    def deployed(self, item: Object) -> Object:
        """One of the manifest's objects; the Deployment with the lab's image, and quick to say that it is ready."""
        if item["kind"] != "Deployment":
            return item
        item = copy.deepcopy(item)
        item["spec"] |= {"replicas": int(not self.runs_locally), "minReadySeconds": 0}
        container = item["spec"]["template"]["spec"]["containers"][0]
        container["image"] = self.reference
        if self.arguments:
            container["args"] = [*container.get("args", []), *self.arguments]
        container.get("readinessProbe", {}).update(initialDelaySeconds=0, periodSeconds=2)
        return item

    def fetching(self) -> Step:
        return Step(self.step, "prepare", self.parsed.ensure_fetched, (Steps.PACKAGES,), SLOW_NETWORK_SECONDS)
