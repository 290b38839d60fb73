"""The image server's folder. Users put their own files there too, so the lab claims each of its files by name."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import node_image
from devenv.backends.cache import Artifact
from devenv.backends.checksums import Checksum
from devenv.backends.files import File
from devenv.engine.steps import Change, Confirm, Work
from devenv.phases import folder
from devenv.phases.site import Site


def claimed(site: Site, path: Path, changes: Iterable[Change]) -> Work:
    """Changes that write `path`, which `down` then removes."""
    for change in changes:
        yield Confirm(partial(site.ledger.claim, folder.PATH, path))
        yield change


def listing_of(image: Path, algorithm: str) -> Path:
    return image.with_name(f"{image.name}.{algorithm}sum")


def listed(site: Site, image: Path, algorithm: str) -> Work:
    """The image's checksum, in a file beside it."""
    listing = listing_of(image, algorithm)

    def write() -> None:
        File(listing, Checksum(algorithm, "").of(image) + "\n").write()

    if not listing.exists() or listing.stat().st_mtime < image.stat().st_mtime:
        yield from claimed(site, listing, [Change("create", str(listing), write)])


class NodeImages:
    """The node image, as published or raw. A file of the user's with such a name is served as it is."""

    def __init__(self, site: Site, names: Sequence[str]) -> None:
        self._site = site
        self._paths = [site.layout.images / name for name in dict.fromkeys(names)]

    @cached_property
    def artifact(self) -> Artifact | None:
        if all(map(self._is_users, self._paths)):
            return None
        s, images = self._site.settings, self._site.layout.images
        if self._is_users(images / s.image_name):
            return node_image.node_image(s.devenv_cache_dir, str(images), s.image_name, s.raw_image_name, check=False)
        return node_image.node_image(s.devenv_cache_dir, s.image_location, s.image_name, s.raw_image_name)

    def source(self, path: Path) -> Path:
        return self.artifact.path / path.name if self.artifact and not self._is_users(path) else path

    def served(self) -> Work:
        for path in self._paths:
            if (source := self.source(path)) == path:
                yield from listed(self._site, path, "sha256")
                continue
            yield from claimed(self._site, path, node_image.copied_sparsely(source, path))
            known = listing_of(source, "sha256")  # In a plan it may not exist yet.
            listing = File(listing_of(path, "sha256"), known.read_text() if known.exists() else "")
            yield from claimed(self._site, listing.path, listing.changes())

    def _is_users(self, path: Path) -> bool:
        return path.exists() and not self._site.ledger.owns(folder.PATH, path)
