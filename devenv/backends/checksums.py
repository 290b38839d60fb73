"""Checksums, and the files that publishers list them in."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

ALGORITHM_BY_LENGTH = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}

_DIGEST = r"(?P<digest>[0-9a-fA-F]{32,128})"
_GNU_OR_BARE = re.compile(rf"{_DIGEST}(\s+\*?(?P<name>.+))?")
_BSD = re.compile(rf"[\w-]+ ?\((?P<name>.+)\) ?= {_DIGEST}")


@dataclass(frozen=True)
class Checksum:
    algorithm: str
    digest: str


def digest_of(file: Path, algorithm: str) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def find_checksum(listing: str, name: str) -> Checksum | None:
    """The strongest checksum for the file `name` in a GNU, BSD or bare listing."""
    by_name: dict[str, list[str]] = {}
    for line in map(str.strip, listing.splitlines()):
        entry = _BSD.fullmatch(line) or _GNU_OR_BARE.fullmatch(line)
        if entry and len(entry["digest"]) in ALGORITHM_BY_LENGTH:
            by_name.setdefault(PurePosixPath(entry["name"] or "").name, []).append(entry["digest"].lower())
    if len(by_name) == 1:
        # Files are often renamed after they were summed.
        (name,) = by_name
    if name not in by_name:
        return None
    digest = max(by_name[name], key=len)
    return Checksum(ALGORITHM_BY_LENGTH[len(digest)], digest)
