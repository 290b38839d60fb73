"""The image server's folder. Users put their own files there too, and those are served as they are."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import node_image
from devenv.backends.cache import Artifact
from devenv.backends.checksums import Checksum
from devenv.backends.files import File, is_copy, stamp
from devenv.engine.steps import Change, Confirm, Work
from devenv.phases import folder
from devenv.phases.site import Site


def is_users(site: Site, path: Path, original: Path | None = None) -> bool:
    """A copy of `original` is the lab's, even if the ledger that said so is lost."""
    if not path.exists() or (original and is_copy(original, path)):
        return False
    details = site.ledger.details(folder.PATH, path)
    return details is None or folder.was_replaced(path, details)


def claimed(site: Site, path: Path, changes: Iterable[Change]) -> Work:
    """Changes that write `path`, which `down` then removes unless the user has replaced it."""
    for change in changes:
        yield Confirm(partial(site.ledger.amend, folder.PATH, path))
        yield change
    yield Confirm(lambda: site.ledger.amend(folder.PATH, path, stamp=stamp(path)))


def copied(site: Site, original: Path, path: Path) -> Work:
    if not is_users(site, path, original):
        yield from claimed(site, path, node_image.copied_sparsely(original, path))


def listing_of(image: Path, algorithm: str) -> Path:
    return image.with_name(f"{image.name}.{algorithm}sum")


def listed(site: Site, image: Path, algorithm: str, original: Path | None = None) -> Work:
    """The image's checksum, in a file beside it. That bears the image's time, which tells when it is out of date."""
    listing = listing_of(image, algorithm)

    def write() -> None:
        known = listing_of(original, algorithm) if original and is_copy(original, image) else None
        time = image.stat().st_mtime_ns
        File(
            listing, known.read_text() if known and known.exists() else Checksum(algorithm, "").of(image) + "\n"
        ).write()
        os.utime(listing, ns=(time, time))

    def changes() -> Iterator[Change]:
        if not (listing.exists() and image.exists() and listing.stat().st_mtime_ns == image.stat().st_mtime_ns):
            yield Change("update" if listing.exists() else "create", str(listing), write)

    if not (is_users(site, listing) and is_users(site, image, original)):
        yield from claimed(site, listing, changes())


class NodeImages:
    """The node image, as published or raw."""

    def __init__(self, site: Site, names: Sequence[str]) -> None:
        self._site, s = site, site.settings
        self._published = node_image.node_image(s.devenv_cache_dir, s.image_location, s.image_name, s.raw_image_name)
        needs_only_raw = s.image_format == "raw" and self._is_users(site.layout.images / s.raw_image_name)
        wanted = (name for name in dict.fromkeys(names) if name == s.raw_image_name or not needs_only_raw)
        self._paths = [site.layout.images / name for name in wanted]

    @cached_property
    def artifact(self) -> Artifact | None:
        if all(map(self._is_users, self._paths)):
            return None
        s, images = self._site.settings, self._site.layout.images
        if not self._is_users(images / s.image_name):
            return self._published
        check = is_users(self._site, listing_of(images / s.image_name, "sha256"))
        return node_image.node_image(s.devenv_cache_dir, str(images), s.image_name, s.raw_image_name, check=check)

    def source(self, path: Path) -> Path:
        return self.artifact.path / path.name if self.artifact and not self._is_users(path) else path

    def served(self) -> Work:
        for path in self._paths:
            original = None if self._is_users(path) else self.source(path)
            if original:
                yield from claimed(self._site, path, node_image.copied_sparsely(original, path))
            yield from listed(self._site, path, "sha256", original)

    def _is_users(self, path: Path) -> bool:
        return is_users(self._site, path, self._published.path / path.name)
