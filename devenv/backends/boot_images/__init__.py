"""The small agent, the test disk and the boot loaders, built from Debian packages without root."""

from devenv.backends.boot_images.agent import small_agent
from devenv.backends.boot_images.debian import can_build
from devenv.backends.boot_images.disks import boot_loaders, test_disk

__all__ = ["boot_loaders", "can_build", "small_agent", "test_disk"]
