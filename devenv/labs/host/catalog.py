"""The container images that a host lab uses, and their names on the engine and in the lab's registry."""

from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address
from urllib.parse import urlsplit

from devenv.components.images import ipxe
from devenv.config.features import EXISTING
from devenv.core import InContext, facts
from devenv.errors import UsageError
from devenv.labs.host.builds import local_build
from devenv.labs.host.part import Build, Image
from devenv.labs.host.runtime import Runtime
from devenv.model.networks import Address

IPV6_ALIAS = "registry.devenv.internal"


@dataclass
class ImageCatalog(InContext):
    runtime: Runtime

    @cached_property
    def local_builds(self) -> dict[str, Build]:
        """By the image's name, for each <NAME>_LOCAL_IMAGE. iPXE's builder is built only when iPXE is."""
        folders = {name: folder for name, folder in self.settings.local_images.items() if name != ipxe.BUILDER}
        return {name: local_build(self.context, self.runtime, name, folder) for name, folder in folders.items()}

    @property
    def ironic(self) -> Image:
        return Image("IRONIC", self.lab.train.ironic_image, "pods" if self.lab.ironic_is_a_pod else "host")

    @property
    def address(self) -> Address:
        """The address of the lab's registry."""
        try:
            return ip_address(urlsplit(f"//{self.settings.registry}").hostname or "")
        except ValueError as error:
            raise UsageError(f"REGISTRY is {self.settings.registry}; allowed: an address of this host") from error

    @property
    def registry_for_nodes(self) -> str:
        """Some releases of containerd take no IPv6 address in an image's name. The node's mirror resolves the alias."""
        return self.settings.registry if self.address.version == 4 else IPV6_ALIAS

    def build_of(self, image: Image) -> Build | None:
        return image.build or self.local_builds.get(image.name)

    def is_pulled_elsewhere(self, image: Image) -> bool:
        """The pods of an existing cluster cannot reach the lab's registry."""
        return image.users == "pods" and EXISTING.in_use(self.settings)

    def reference(self, image: Image) -> str:
        """The image's name on the host's engine."""
        return build.reference if (build := self.build_of(image)) else image.published

    def path(self, image: Image) -> str:
        """The image's repository and tag in the lab's registry."""
        return f"localimages/{self.reference(image).partition('@')[0].rpartition('/')[2]}"

    def mirrored(self, image: Image) -> str:
        """The image's name in the lab's registry, as the cluster's nodes reach that registry."""
        return f"{self.registry_for_nodes}/{self.path(image)}"

    def for_pods(self, image: Image) -> str:
        """By digest, so that a new build is a new rollout, and a pod's status proves which build it runs."""
        if self.is_pulled_elsewhere(image):
            return image.published
        _, digest = self.ledger.get(facts.MIRRORED.of(image.name))
        return f"{self.mirrored(image)}@{digest}" if digest else self.mirrored(image)
