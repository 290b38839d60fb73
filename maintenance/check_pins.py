"""`make check-pins`: asks the real sources for everything that devenv pins, and prints what is gone or newer.

It follows devenv's settings in the environment, such as DEVENV_RELEASES_URL. The status is 1 if it has anything to say.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from uv import find_uv_bin

from devenv.backends import commands, git, tools, upstream_agent
from devenv.backends.downloads import download, exists, shown
from devenv.backends.registry import Registry
from devenv.components.releases import ASSETS, Releases
from devenv.components.train_choice import TITLES
from devenv.config import Settings, catalog, restore, trains
from devenv.engine import scope
from devenv.errors import DevenvError
from devenv.model.controllers import ALL, IRSO
from devenv.model.trains import Train
from devenv.resources import PINS
from devenv.workload import cni

# What is pinned, and a function that raises if it is gone, or returns what is newer.
Pin = tuple[str, Callable[[], str | None]]
REQUIREMENTS = Path(__file__).parents[1] / "requirements"


def settings_with(**more: str) -> Settings:
    return restore({name: text for name, text in os.environ.items() if name in catalog.SETTINGS} | more, os.environ)


def file(url: str) -> Pin:
    def check() -> None:
        if not exists(url):
            raise DevenvError("there is no such file")

    return shown(url), check


def image(reference: str) -> Pin:
    def check() -> None:
        Registry(settings_with().devenv_cache_dir, "linux/amd64").digest(reference)

    return reference, check


def checksum(url: str, sha256: str) -> Pin:
    def check() -> None:
        with tempfile.TemporaryDirectory() as folder:
            download(url, Path(folder, "file"), sha256=sha256)

    return url.rpartition("/")[2], check


def ref(repository: str, name: str) -> Pin:
    def check() -> None:
        git.remote_commit(repository, name)

    return f"{repository} {name}", check


def of_trains() -> Iterator[Pin]:
    """The controllers' release files and images."""
    for name, pinned in trains.pins().items():
        train = Train(settings := settings_with(CAPM3RELEASEBRANCH=name))
        for controller in *ALL, IRSO:
            yield image(train.image(controller))
            assets = [controller.asset, *(["metadata.yaml"] if controller.provider else [])]
            if train.release(controller.project).is_published:
                yield from (file(train.asset_url(controller.project, asset)) for asset in assets)
        yield from (file(train.asset_url("capi", "clusterctl-linux-amd64")), file(train.cert_manager_url))
        yield from map(image, (train.ironic_image, train.kind_node_image, settings.fkas_image))
        for project in (project for project in ASSETS if trains.series_of(pinned[project])):
            yield f"{TITLES[project]} {pinned[project]}", partial(_newer_patch, settings, project, pinned[project])
    yield trains.newest(), _newer_series


def _newer_patch(settings: Settings, project: str, tag: str) -> str | None:
    newest = Releases(settings).newest(project, trains.series_of(tag) or trains.OLDEST, tag)
    return newest if newest != tag else None


def _newer_series() -> str | None:
    major, minor = trains.series_of(trains.newest()) or trains.OLDEST
    newest = Releases(settings_with()).newest("capm3", (major, minor + 1))
    return f"CAPM3 {newest}" if newest and "-" not in newest else None


def of_images() -> Iterator[Pin]:
    """The other container images that a host lab runs."""
    s = settings_with()
    yield from map(image, (s.ironic_keepalived_image, s.vbmc_image, s.sushy_tools_image))
    yield from map(image, (s.mariadb_image, s.docker_registry_image))


def of_files() -> Iterator[Pin]:
    """Node images, the agent and the network plugins."""
    yield from (file(f"{folder}/{name}") for name, folder in trains.node_images().items())
    defaults = [settings_with(CAPM3RELEASEBRANCH=name) for name in trains.pins()]
    for s in *defaults, settings_with(IMAGE_OS="flatcar"), settings_with(IMAGE_OS="cirros"):
        yield file(f"{s.image_location}/{s.image_name}")
    yield file(upstream_agent.url_of(s.ipa_baseuri, s.ipa_flavor, s.ipa_branch))
    yield from (file(cni.published_url(settings_with(CNI_PROVIDER=name))) for name in ("calico", "cilium"))


def of_repositories() -> Iterator[Pin]:
    s = settings_with()
    yield from (ref(s.devenv_ipxe_repo, s.ipxe_release_branch), ref(s.ironic_image_repo, s.ironic_image_branch))
    yield from (ref(getattr(s, f"{project}repo"), trains.MAIN) for project in ASSETS)


def of_tools() -> Iterator[Pin]:
    """Each package is downloaded, and held to its checksum."""
    for pins in tools.OF_THE_HOST, tools.OF_THE_NODE_IMAGE:
        yield from (checksum(package.url, package.sha256) for package in tools.package_by_program(pins).values())


def of_locks() -> Iterator[Pin]:
    """Each lock file of Python packages is installed, with its hashes."""

    def check(lock: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            options = "--refresh", "--require-hashes", "--no-deps", f"--python={sys.executable}", f"--target={folder}"
            commands.run([find_uv_bin(), "pip", "install", *options, "-r", lock])

    return (
        (lock.name, partial(check, lock)) for folder in (PINS, REQUIREMENTS) for lock in sorted(folder.glob("*.txt"))
    )


SECTIONS = {
    one.__name__.removeprefix("of_"): one
    for one in (of_trains, of_images, of_files, of_repositories, of_tools, of_locks)
}


def verdict(pin: Pin) -> str:
    name, check = pin
    try:
        return f"newer  {name}: {newer}" if (newer := check()) else ""
    except DevenvError as error:
        return f"gone   {name}: {error.message}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=[*SECTIONS, []])
    pins = dict(pin for name in parser.parse_args().sections or SECTIONS for pin in SECTIONS[name]())
    findings = list(filter(None, scope.in_parallel(verdict, pins.items(), limit=4)))
    print(*findings, f"{len(pins) - len(findings)} of {len(pins)} pins hold.", sep="\n")
    return int(bool(findings))


if __name__ == "__main__":
    sys.exit(main())
