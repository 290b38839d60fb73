"""Disk images that a container registry holds as OCI artifacts, which is what `oci://` means to Ironic and BMO."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devenv.backends.downloads import shown
from devenv.backends.registry import crane
from devenv.engine import scope
from devenv.errors import UsageError

Json = dict[str, Any]

REFERENCE = re.compile(r"(?i:oci)://(?P<repository>[\w\[][\w.:\[\]-]*(/[a-z0-9._-]+)+)(:\w[\w.-]*)?(@\w+:[0-9a-f]+)?")
CONTAINER_CONFIGS = ("application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json")
ARCHITECTURES = ("amd64", "x86_64")
# The values of an index's `disktype` annotation that Ironic takes, best first. `applehv` is raw, and `qemu` is qcow2.
DISK_TYPES = ("raw", "applehv", "qcow2", "qemu", None)
HOW_TO_PUSH = "Push the image as an artifact of one file: `oras push REGISTRY/NAME:TAG FILE`."
IF_OUT_OF_REACH = "Check the name, your proxy and your registry login."


def is_oci(url: str) -> bool:
    return url.lower().startswith("oci://")


@dataclass(frozen=True)
class Blob:
    cache: Path
    repository: str
    digest: str

    def download(self, destination: Path) -> None:
        """crane checks the digest."""
        scope.activity(f"pulling {self.repository}")
        destination.parent.mkdir(parents=True, exist_ok=True)
        crane(self.cache, "blob", f"{self.repository}@{self.digest}", hint=IF_OUT_OF_REACH, output=destination)


def find_disk(cache: Path, url: str) -> Blob:
    """The file that a tag or digest names now."""
    if not (reference := REFERENCE.fullmatch(url)):
        raise UsageError(
            f"{shown(url)} is not of the form oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@DIGEST",
            hint="A login does not go in the URL: use `docker login` or `podman login`.",
        )
    repository, manifest = reference["repository"], _manifest(cache, url.partition("://")[2])
    while "manifests" in manifest:
        manifest = _manifest(cache, f"{repository}@{_best_of(manifest, url)['digest']}")
    if not manifest.get("artifactType") and manifest.get("config", {}).get("mediaType") in CONTAINER_CONFIGS:
        raise UsageError(f"{url} is a container image, and not a disk image", hint=HOW_TO_PUSH)
    if len(layers := manifest.get("layers") or []) != 1:
        raise UsageError(f"{url} holds {len(layers)} files, and must hold only the image", hint=HOW_TO_PUSH)
    return Blob(cache, repository, layers[0]["digest"])


def _manifest(cache: Path, reference: str) -> Json:
    return dict(json.loads(crane(cache, "manifest", reference, hint=IF_OUT_OF_REACH)))


def _best_of(index: Json, url: str) -> Json:
    for disk_type in DISK_TYPES:
        for entry in index["manifests"] or []:
            fits = entry.get("platform", {}).get("architecture", "amd64") in ARCHITECTURES
            if fits and entry.get("annotations", {}).get("disktype") == disk_type:
                return dict(entry)
    raise UsageError(f"{url} has no raw or qcow2 image for x86_64")
