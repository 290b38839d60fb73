"""The agent, the test image and the boot loaders: in the cache, and on the lab's image server."""

from collections.abc import Iterator
from functools import partial

from devenv.backends import boot_images, upstream_agent
from devenv.backends.cache import Artifact
from devenv.components.images import http_images
from devenv.components.prepare import cache_step
from devenv.core import Context, Steps
from devenv.engine import Step, Work
from devenv.model.lab import LabSpec

TEST_IMAGE = "test-image.qcow2"
BOOT_LOADERS = ("esp.img", "isolinux.bin", "ldlinux.c32")
AGENT_FILES = ("ironic-python-agent.kernel", "ironic-python-agent.initramfs")


def agent(lab: LabSpec) -> Artifact | None:
    """The folder with AGENT_FILES; None when the user puts them in place."""
    settings, cache = lab.settings, lab.settings.devenv_cache_dir
    if settings.use_local_ipa:
        return upstream_agent.local_agent(cache, settings.local_ipa_path)
    if lab.agent == "small":
        return boot_images.small_agent(cache)
    if not settings.ipa_download_enabled:
        return None
    return upstream_agent.upstream_agent(
        cache, base_uri=settings.ipa_baseuri, flavor=settings.ipa_flavor, branch=settings.ipa_branch
    )


def built_images(lab: LabSpec) -> dict[str, Artifact]:
    """The test disk and the boot loaders, by the files that the image server takes from them."""
    cache = lab.settings.devenv_cache_dir
    return {TEST_IMAGE: boot_images.test_disk(cache)} | dict.fromkeys(BOOT_LOADERS, boot_images.boot_loaders(cache))


def served_images(lab: LabSpec) -> dict[str, Artifact]:
    ramdisk = agent(lab)
    return built_images(lab) | (dict.fromkeys(AGENT_FILES, ramdisk) if ramdisk else {})


def image_steps(context: Context) -> Iterator[Step]:
    lab = context.lab
    yield cache_step("agent", [agent(lab)])
    yield cache_step(Steps.DISK_IMAGES, built_images(lab).values())
    yield Step(Steps.IMAGES, "configure", partial(_ensure_served, context), (Steps.FOLDER, "agent", Steps.DISK_IMAGES))


def image_warnings(context: Context) -> Iterator[str]:
    for name, artifact in served_images(context.lab).items():
        if http_images.is_users(context, path := context.layout.images / name, artifact.path / name):
            yield f"{path} is not devenv's, and is served as it is; remove it to get devenv's"


def _ensure_served(context: Context) -> Work:
    for name, artifact in served_images(context.lab).items():
        original, path = artifact.path / name, context.layout.images / name
        yield from http_images.ensure_copied(context, original, path)
        if name == TEST_IMAGE:
            yield from http_images.ensure_checksum_file(context, path, "sha256", original)
