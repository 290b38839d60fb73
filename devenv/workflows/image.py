"""`image build`: the node image alone, without a lab."""

from pathlib import Path

from devenv.backends import boot_images, machine
from devenv.components import prepare
from devenv.config.areas.images import BUILT_IMAGE
from devenv.workflows import load, running
from devenv.workflows.target import Target


def build(target: Target) -> Path:
    """The image's file in the cache."""
    machine.require_x86_64()
    with running.changing(target):
        assembly, resolved = load.wanted(target)
        target.reporter.warn(resolved.notices)
        image = boot_images.built_node_image(assembly.settings.devenv_cache_dir)
        running.run(target, assembly.lab, [prepare.cache_step("node-image", [image], needs=())], logged=False)
    return image.path / BUILT_IMAGE
