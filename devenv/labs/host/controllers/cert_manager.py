"""cert-manager, which every controller's manifest needs for its webhook's certificate."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import download
from devenv.engine.steps import Change, Step, Work
from devenv.model.controllers_manifest import definition
from devenv.phases import prepare
from devenv.phases.controllers.parsing import parse
from devenv.phases.host.controllers.rollout import Rollout
from devenv.phases.host.part import HostPart, Image
from devenv.phases.site import Check

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

NAME = "cert-manager"
ASSET = "cert-manager.yaml"
CERTIFICATES = definition("certificates.cert-manager.io")
DEPLOYMENTS = {"controller": NAME, "webhook": f"{NAME}-webhook", "cainjector": f"{NAME}-cainjector"}


class CertManager(HostPart):
    def __init__(self, site: "HostSite") -> None:
        super().__init__(site)
        self.version, url = site.train.cert_manager, site.train.cert_manager_url
        folder = site.settings.devenv_cache_dir / "manifests" / f"{NAME}-{fingerprint(url)}"
        self.artifact = Artifact("cert-manager's manifest", folder, partial(_fetch, url))
        self._images = {
            part: Image(
                f"CERT_MANAGER_{part.upper()}",
                f"{site.settings.container_registry}/jetstack/{NAME}-{part}:{self.version}",
                "pods",
            )
            for part in DEPLOYMENTS
        }

    def images(self) -> Iterator[Image]:
        yield from self._images.values()

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("cert-manager-manifest", [self.artifact], needs=())
        if not any(controller.provider for controller in self.site.controllers):  # Else clusterctl installs it.
            needs = "cluster", "pod-mirror", "firewall", "tools", "cert-manager-manifest"
            yield Step(NAME, "launch", self._applied, needs)

    def checks(self) -> Iterator[Check]:
        rollouts = [Rollout(self.site, NAME, deployment) for deployment in DEPLOYMENTS.values()]
        if self.site.cluster.pulls_from_the_lab:  # Somebody else's may have other names.
            yield Check("cert-manager is ready", lambda: [rollout.is_complete() for rollout in rollouts])

    def text(self) -> str:
        """The manifest, with the lab's images."""
        for_pods = self.site.images_in_use.for_pods
        line = re.compile(rf"^( +image: )\S+/{NAME}-({'|'.join(DEPLOYMENTS)})\b\S*$", re.MULTILINE)
        text = (self.artifact.path / ASSET).read_text()
        return line.sub(lambda found: f'{found[1]}"{for_pods(self._images[found[2]])}"', text)

    def announce(self) -> None:
        if not self.site.cluster.is_foreign(CERTIFICATES):
            self.site.cluster.expect(parse(self.text()))

    def _applied(self) -> Work:
        def install() -> None:
            self.announce()
            self.site.apply(self.text())

        found = {item["metadata"]["name"] for item in self.site.kubernetes.present("apps/v1", "Deployment", NAME)}
        if not found >= set(DEPLOYMENTS.values()) and not self.site.cluster.is_foreign(CERTIFICATES):
            yield Change("create", f"cert-manager {self.version}", install)


def _fetch(url: str, folder: Path) -> None:
    download(url, folder / ASSET)
