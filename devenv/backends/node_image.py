"""The operating system's image for nodes: downloaded, verified, unpacked and converted to raw."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from devenv.backends import commands, compression, oci_artifacts
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.checksums import digest_of
from devenv.backends.downloads import NotPublishedError, download, download_checked_if_possible
from devenv.backends.files import ensure_copied, stamp
from devenv.engine import Change, scope
from devenv.errors import DevenvError, UsageError

CHECKSUM_SUFFIXES = (".sha256sum", ".sha256", ".DIGESTS")
# Release 9fcde1f took these for raw images, and what it cached of them must not be used.
ONCE_MISREAD = (".gz", ".zst", ".zstd")


def node_image(cache: Path, location: str, name: str, raw_name: str, *, check: bool = True) -> Artifact:
    """A folder with the image, its raw form and a .sha256sum of each. A local file is read again when it changes."""
    url = f"{location.rstrip('/')}/{name}"
    local = Path(url.removeprefix("file://"))
    inputs = [url, stamp(local) if local.is_file() else "", *(["unpacked"] if name.endswith(ONCE_MISREAD) else [])]
    key = f"node-image-{fingerprint(*inputs)}"
    build = functools.partial(_build, cache, url, check, name, raw_name)
    return Artifact(name, cache / "images" / key, build)


def describe(image: Path) -> dict[str, Any]:
    """The output of `qemu-img info`, for an image that refers to no other file."""
    facts = dict(json.loads(commands.run(["qemu-img", "info", "--output=json", image])))
    # Converting would copy the file that it names, from this machine, into an image that the lab serves.
    if "backing-filename" in facts or "data-file" in facts.get("format-specific", {}).get("data", {}):
        raise DevenvError(f"{image.name} refers to another file, and a node's image must stand alone")
    return facts


def refuse_packed(image: Path, name: str) -> None:
    """qemu-img would take an archive for a raw image."""
    if packing := compression.packing_of(image):
        raise UsageError(
            f"{name} is packed with {packing}",
            hint="Unpack it, and name the image. devenv undoes one layer of gzip, xz, bzip2 or zstd.",
        )


def ensure_sparse_copy(source: Path, target: Path) -> Iterator[Change]:
    """Copy a raw image without filling in its holes, which are most of it."""
    cp = ["cp", "--reflink=auto", "--sparse=always", "--preserve=timestamps"]
    return ensure_copied(source, target, lambda original, copy: commands.run([*cp, original, copy]))


def _build(cache: Path, url: str, check: bool, name: str, raw_name: str, folder: Path) -> None:
    downloaded = cache / "downloads" / folder.name
    _fetch(cache, url, check, downloaded)
    image = unpacked = downloaded.rename(folder / name)
    if compression.is_compressed(image):
        compression.decompress(image, unpacked := folder / ".unpacked", name)
    refuse_packed(unpacked, name)
    if unpacked != image and describe(unpacked)["format"] == "raw":
        unpacked.replace(folder / raw_name)
    elif unpacked.name != raw_name:
        _convert(unpacked, folder / raw_name, name)
    (folder / ".unpacked").unlink(missing_ok=True)
    for path in {image, folder / raw_name}:
        path.with_name(f"{path.name}.sha256sum").write_text(digest_of(path, "sha256") + "\n")


def _fetch(cache: Path, url: str, check: bool, destination: Path) -> None:
    try:
        if oci_artifacts.is_oci(url):
            oci_artifacts.find_disk(cache, url).download(destination)
        elif check:
            download_checked_if_possible(url, destination, CHECKSUM_SUFFIXES)
        else:
            download(url, destination)
    except NotPublishedError as error:
        hint = "Check IMAGE_LOCATION and IMAGE_NAME."
        raise DevenvError(error.message, hint=hint) from error


def _convert(image: Path, raw: Path, name: str) -> None:
    facts = describe(image)
    scope.activity(f"converting {name} to raw")
    commands.run(["qemu-img", "convert", "-f", facts["format"], "-O", "raw", image, raw], timeout=3600)
