"""The small agent, the test disk, the boot loaders and the node image, built from Debian packages without root."""

from devenv.backends.boot_images.agent import small_agent
from devenv.backends.boot_images.debian import can_build
from devenv.backends.boot_images.disks import boot_loaders, test_disk
from devenv.backends.boot_images.node import built_node_image

__all__ = ["boot_loaders", "built_node_image", "can_build", "small_agent", "test_disk"]
