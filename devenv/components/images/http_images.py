"""The image server's folder. Users put their own files there too, and those are served as they are."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from devenv.backends import boot_images, node_image
from devenv.backends.cache import Artifact
from devenv.backends.checksums import digest_of
from devenv.backends.files import File, is_copy, stamp
from devenv.components import folder
from devenv.config.areas.images import builds_node_image
from devenv.core import Context, InContext, kinds
from devenv.engine import Change, Record, Work


def is_users(context: Context, path: Path, original: Path | None = None) -> bool:
    """A copy of `original` is the lab's, even if the ledger that said so is lost."""
    if not path.exists() or (original and is_copy(original, path)):
        return False
    details = context.ledger.details(kinds.PATH, path)
    return details is None or folder.was_replaced(path, details)


def ensure_claimed(context: Context, path: Path, changes: Iterable[Change]) -> Work:
    """Changes that write `path`, which `down` then removes unless the user has replaced it."""
    for change in changes:
        yield Record(context.ledger.amend, kinds.PATH, path, kinds.PathDetails())
        yield change
    yield Record(lambda: context.ledger.amend(kinds.PATH, path, kinds.PathDetails(stamp=stamp(path))))


def ensure_copied(context: Context, original: Path, path: Path) -> Work:
    if not is_users(context, path, original):
        yield from ensure_claimed(context, path, node_image.ensure_sparse_copy(original, path))


def listing_of(image: Path, algorithm: str) -> Path:
    return image.with_name(f"{image.name}.{algorithm}sum")


def ensure_checksum_file(context: Context, image: Path, algorithm: str, original: Path | None = None) -> Work:
    """The image's checksum, in a file beside it. That bears the image's time, which tells when it is out of date."""
    listing = listing_of(image, algorithm)

    def write() -> None:
        known = listing_of(original, algorithm) if original and is_copy(original, image) else None
        time = image.stat().st_mtime_ns
        text = known.read_text() if known and known.exists() else digest_of(image, algorithm) + "\n"
        File(listing, text).write()
        os.utime(listing, ns=(time, time))

    def changes() -> Iterator[Change]:
        if not (listing.exists() and image.exists() and listing.stat().st_mtime_ns == image.stat().st_mtime_ns):
            yield Change("update" if listing.exists() else "create", str(listing), write)

    if not (is_users(context, listing) and is_users(context, image, original)):
        yield from ensure_claimed(context, listing, changes())


class NodeImages(InContext):
    """The node image, as published or raw."""

    def __init__(self, context: Context, names: Sequence[str]) -> None:
        super().__init__(context)
        s, cache = self.settings, self.settings.devenv_cache_dir
        if builds_node_image(s):
            self._published = boot_images.built_node_image(cache)
        else:
            self._published = node_image.node_image(cache, s.image_location, s.image_name, s.raw_image_name)
        needs_only_raw = s.image_format == "raw" and self._is_users(self.layout.images / s.raw_image_name)
        wanted = (name for name in dict.fromkeys(names) if name == s.raw_image_name or not needs_only_raw)
        self._paths = [self.layout.images / name for name in wanted]

    @cached_property
    def artifact(self) -> Artifact | None:
        if all(map(self._is_users, self._paths)):
            return None
        s, images = self.settings, self.layout.images
        if not self._is_users(images / s.image_name):
            return self._published
        check = is_users(self.context, listing_of(images / s.image_name, "sha256"))
        return node_image.node_image(s.devenv_cache_dir, str(images), s.image_name, s.raw_image_name, check=check)

    def source(self, path: Path) -> Path:
        return self.artifact.path / path.name if self.artifact and not self._is_users(path) else path

    def ensure_served(self) -> Work:
        for path in self._paths:
            original = None if self._is_users(path) else self.source(path)
            if original:
                yield from ensure_claimed(self.context, path, node_image.ensure_sparse_copy(original, path))
            yield from ensure_checksum_file(self.context, path, "sha256", original)

    def _is_users(self, path: Path) -> bool:
        return is_users(self.context, path, self._published.path / path.name)
