"""The operating system's image for nodes: downloaded, verified, unpacked and converted to raw."""

import bz2
import functools
import json
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from devenv.backends import commands
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.checksums import digest_of
from devenv.backends.downloads import CHUNK, NotPublishedError, download, download_checked_if_possible
from devenv.backends.files import ensure_copied, stamp
from devenv.engine import Change, scope
from devenv.errors import DevenvError

UNPACKERS = {".xz": lzma.LZMAFile, ".bz2": bz2.BZ2File}
CHECKSUM_SUFFIXES = (".sha256sum", ".sha256", ".DIGESTS")


def node_image(cache: Path, location: str, name: str, raw_name: str, *, check: bool = True) -> Artifact:
    """A folder with the image, its raw form and a .sha256sum of each. A local file is read again when it changes."""
    url = f"{location.rstrip('/')}/{name}"
    local = Path(url.removeprefix("file://"))
    key = f"node-image-{fingerprint(url, stamp(local) if local.is_file() else '')}"
    build = functools.partial(_build, url, check, cache / "downloads" / key, name, raw_name)
    return Artifact(name, cache / "images" / key, build)


def describe(image: Path) -> dict[str, Any]:
    """The output of `qemu-img info`, for an image that refers to no other file."""
    facts = dict(json.loads(commands.run(["qemu-img", "info", "--output=json", image])))
    # Converting would copy the file that it names, from this machine, into an image that the lab serves.
    if "backing-filename" in facts or "data-file" in facts.get("format-specific", {}).get("data", {}):
        raise DevenvError(f"{image.name} refers to another file, and a node's image must stand alone")
    return facts


def ensure_sparse_copy(source: Path, target: Path) -> Iterator[Change]:
    """Copy a raw image without filling in its holes, which are most of it."""
    cp = ["cp", "--reflink=auto", "--sparse=always", "--preserve=timestamps"]
    return ensure_copied(source, target, lambda original, copy: commands.run([*cp, original, copy]))


def _build(url: str, check: bool, downloaded: Path, name: str, raw_name: str, folder: Path) -> None:
    try:
        if check:
            download_checked_if_possible(url, downloaded, CHECKSUM_SUFFIXES)
        else:
            download(url, downloaded)
    except NotPublishedError as error:
        hint = "Check IMAGE_LOCATION and IMAGE_NAME, or set SKIP_NODE_IMAGE_PREPULL=true."
        raise DevenvError(error.message, hint=hint) from error
    image = downloaded.rename(folder / name)
    unpacked = _unpack(image)
    if unpacked.name != raw_name:
        _convert(unpacked, folder / raw_name)
        if unpacked != image:
            unpacked.unlink()
    for path in {image, folder / raw_name}:
        path.with_name(f"{path.name}.sha256sum").write_text(digest_of(path, "sha256") + "\n")


def _unpack(image: Path) -> Path:
    if image.suffix not in UNPACKERS:
        return image
    scope.activity(f"unpacking {image.name}")
    try:
        with UNPACKERS[image.suffix](image) as reader, image.with_suffix("").open("wb") as writer:
            while chunk := reader.read(CHUNK):
                writer.write(chunk)
                scope.checkpoint()
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise DevenvError(f"cannot unpack {image.name}: {error}") from error
    return image.with_suffix("")


def _convert(image: Path, raw: Path) -> None:
    facts = describe(image)
    scope.activity(f"converting {image.name} to raw")
    commands.run(["qemu-img", "convert", "-f", facts["format"], "-O", "raw", image, raw], timeout=3600)
