"""The small agent, the test disk, the boot loaders and the node image, built from Debian packages without root."""

from devenv.backends.boot_images.agent import small_agent
from devenv.backends.boot_images.disks import boot_loaders
from devenv.backends.boot_images.node import built_node_image
from devenv.backends.boot_images.test_system import make_live_iso, test_disk

__all__ = ["boot_loaders", "built_node_image", "make_live_iso", "small_agent", "test_disk"]
