"""System packages, and what is downloaded or built into the cache."""

from collections.abc import Iterable, Iterator
from functools import partial

from devenv.backends import boot_images, privileged, upstream_agent
from devenv.backends.cache import Artifact
from devenv.engine.steps import Change, Step, Together, Work
from devenv.model.lab import Lab
from devenv.phases import served
from devenv.phases.site import Site

SLOW_NETWORK_SECONDS = 3600
TEST_IMAGE = "test-image.qcow2"
AGENT_FILES = ("ironic-python-agent.kernel", "ironic-python-agent.initramfs")


def packages_step(missing: list[str]) -> Step:
    def work() -> Work:
        if missing:
            install = partial(privileged.helper.call, "packages", {"names": missing}, timeout=SLOW_NETWORK_SECONDS)
            yield Change("create", f"packages {' '.join(missing)}", install)

    return Step("packages", "prepare", work, timeout=SLOW_NETWORK_SECONDS)


def cache_step(name: str, artifacts: Iterable[Artifact | None], *, needs: tuple[str, ...] = ("packages",)) -> Step:
    wanted = {artifact.path: artifact for artifact in artifacts if artifact}

    def work() -> Work:
        yield Together(
            Change("create", f"{item.name} in the cache", item.ensure) for item in wanted.values() if not item.ready
        )

    return Step(name, "prepare", work, needs, SLOW_NETWORK_SECONDS)


def agent(lab: Lab) -> Artifact | None:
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


def built_images(lab: Lab) -> dict[str, Artifact]:
    """The test disk and the boot loaders, by the files that the image server takes from them."""
    if not boot_images.can_build():
        return {}
    cache = lab.settings.devenv_cache_dir
    return {TEST_IMAGE: boot_images.test_disk(cache), "esp.img": boot_images.boot_loaders(cache)}


def served_images(lab: Lab) -> dict[str, Artifact]:
    ramdisk = agent(lab)
    return built_images(lab) | (dict.fromkeys(AGENT_FILES, ramdisk) if ramdisk else {})


def image_packages() -> Iterator[str]:
    if boot_images.can_build():
        yield "image-build"


def image_steps(site: Site) -> Iterator[Step]:
    lab = site.lab
    yield cache_step("agent", [agent(lab)])
    yield cache_step("disk-images", built_images(lab).values())
    yield Step("images", "configure", partial(_served, site), ("folder", "agent", "disk-images"))


def image_warnings(site: Site) -> Iterator[str]:
    for name, artifact in served_images(site.lab).items():
        if served.is_users(site, path := site.layout.images / name, artifact.path / name):
            yield f"{path} is not devenv's, and is served as it is; remove it to get devenv's"


def _served(site: Site) -> Work:
    for name, artifact in served_images(site.lab).items():
        original, path = artifact.path / name, site.layout.images / name
        yield from served.copied(site, original, path)
        if name == TEST_IMAGE:
            yield from served.listed(site, path, "sha256", original)
