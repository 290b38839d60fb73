"""cert-manager, which every controller's manifest needs for its webhook's certificate."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import download
from devenv.components import prepare
from devenv.components.controllers.parsing import parse
from devenv.core import Check, Steps
from devenv.engine import Change, Step, Work
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.clusters.base import Cluster
from devenv.labs.host.controllers.rollout import Rollout
from devenv.labs.host.part import HostPart, Image
from devenv.model.controllers_manifest import definition

NAME = "cert-manager"
ASSET = "cert-manager.yaml"
CERTIFICATES = definition("certificates.cert-manager.io")
DEPLOYMENTS = {"controller": NAME, "webhook": f"{NAME}-webhook", "cainjector": f"{NAME}-cainjector"}


@dataclass
class CertManager(HostPart):
    cluster: Cluster
    catalog: ImageCatalog

    @property
    def version(self) -> str:
        return self.lab.train.cert_manager

    @property
    def artifact(self) -> Artifact:
        url = self.lab.train.cert_manager_url
        folder = self.settings.devenv_cache_dir / "manifests" / f"{NAME}-{fingerprint(url)}"
        return Artifact("cert-manager's manifest", folder, lambda folder: download(url, folder / ASSET))

    def _image(self, part: str) -> Image:
        published = f"{self.settings.container_registry}/jetstack/{NAME}-{part}:{self.version}"
        return Image(f"CERT_MANAGER_{part.upper()}", published, "pods")

    def images(self) -> Iterator[Image]:
        return map(self._image, DEPLOYMENTS)

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step(Steps.CERT_MANAGER_MANIFEST, [self.artifact], needs=())
        if not any(controller.provider for controller in self.lab.controllers):  # Else clusterctl installs it.
            needs = Steps.CLUSTER, Steps.POD_MIRROR, Steps.FIREWALL, Steps.TOOLS, Steps.CERT_MANAGER_MANIFEST
            yield Step(NAME, "launch", self._ensure_applied, needs)

    def checks(self) -> Iterator[Check]:
        rollouts = [Rollout(self.cluster.kubernetes, NAME, deployment) for deployment in DEPLOYMENTS.values()]
        if self.cluster.is_the_labs_own:  # Somebody else's may have other names.
            yield Check("cert-manager is ready", lambda: [rollout.is_complete() for rollout in rollouts])

    def text(self) -> str:
        """The manifest, with the lab's images."""
        for_pods = self.catalog.for_pods
        line = re.compile(rf"^( +image: )\S+/{NAME}-({'|'.join(DEPLOYMENTS)})\b\S*$", re.MULTILINE)
        text = (self.artifact.path / ASSET).read_text()
        return line.sub(lambda found: f'{found[1]}"{for_pods(self._image(found[2]))}"', text)

    def announce(self) -> None:
        if not self.cluster.is_foreign(CERTIFICATES):
            self.cluster.expect(parse(self.text()))

    def _ensure_applied(self) -> Work:
        def install() -> None:
            self.announce()
            self.cluster.apply(self.text())

        found = {item["metadata"]["name"] for item in self.cluster.kubernetes.present("apps/v1", "Deployment", NAME)}
        if not found >= set(DEPLOYMENTS.values()) and not self.cluster.is_foreign(CERTIFICATES):
            yield Change("create", f"cert-manager {self.version}", install)
