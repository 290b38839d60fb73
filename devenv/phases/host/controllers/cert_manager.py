"""cert-manager, which every controller's manifest needs for its webhook's certificate."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import download
from devenv.engine.steps import Change, Work
from devenv.phases.host.controllers.pod import Rollout
from devenv.phases.host.part import Image

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

NAME = "cert-manager"
ASSET = "cert-manager.yaml"
DEPLOYMENTS = {"controller": NAME, "webhook": f"{NAME}-webhook", "cainjector": f"{NAME}-cainjector"}


class CertManager:
    def __init__(self, site: "HostSite") -> None:
        self._site, self.version, url = site, site.train.cert_manager, site.train.cert_manager_url
        folder = site.settings.devenv_cache_dir / "manifests" / f"{NAME}-{fingerprint(url)}"
        self.artifact = Artifact("cert-manager's manifest", folder, partial(_fetch, url))
        self.images = {
            part: Image(
                f"CERT_MANAGER_{part.upper()}",
                f"{site.settings.container_registry}/jetstack/{NAME}-{part}:{self.version}",
                "pods",
            )
            for part in DEPLOYMENTS
        }

    def rollouts(self) -> Iterator[Rollout]:
        return (Rollout(self._site, NAME, deployment) for deployment in DEPLOYMENTS.values())

    def text(self) -> str:
        """The manifest, with the images from the lab's registry."""
        mirrored = self._site.images_in_use.mirrored
        line = re.compile(rf"^( +image: )\S+/{NAME}-({'|'.join(DEPLOYMENTS)})\b\S*$", re.MULTILINE)
        text = (self.artifact.path / ASSET).read_text()
        return line.sub(lambda found: f'{found[1]}"{mirrored(self.images[found[2]])}"', text)

    def applied(self) -> Work:
        """For a lab that has no use for clusterctl, which would otherwise install it."""
        if not {item["metadata"]["name"] for item in self._deployments()} >= set(DEPLOYMENTS.values()):
            yield Change("create", f"cert-manager {self.version}", lambda: self._site.apply(self.text()))

    def _deployments(self) -> list[dict[str, dict[str, str]]]:
        return self._site.kubernetes.present("apps/v1", "Deployment", NAME)


def _fetch(url: str, folder: Path) -> None:
    download(url, folder / ASSET)
