"""The checksum that an image must have, which Ironic gives as a digest or as the URL of a list of them."""

import hashlib
import re
from urllib.parse import urlsplit

from devenv.fake.downloads import Downloads
from devenv.fake.errors import CommandError
from devenv.fake.state import Deployment

ALGORITHMS = {32: "md5", 64: "sha256", 128: "sha512"}  # By the length of a digest.
NAMED_ALGORITHMS = {name for name in hashlib.algorithms_guaranteed if not name.startswith("shake")}
DIGEST = re.compile(r"[0-9a-fA-F]{32}|[0-9a-fA-F]{64}|[0-9a-fA-F]{128}")


async def expected(downloads: Downloads, image: Deployment, *, allows_md5: bool) -> tuple[str, str]:
    """The algorithm and the digest."""
    digest = image.checksum
    if digest.startswith(("http://", "https://")):
        digest = listed(await downloads.text(digest, image.authorization), urlsplit(image.url).path.rpartition("/")[2])
    if image.algorithm and image.algorithm in NAMED_ALGORITHMS:
        return image.algorithm, digest
    if len(digest) not in ALGORITHMS:
        raise CommandError(f"the checksum's algorithm could not be identified from {digest!r}")
    if ALGORITHMS[len(digest)] == "md5" and not allows_md5:
        raise CommandError("MD5 support is disabled")
    return ALGORITHMS[len(digest)], digest


def listed(text: str, name: str) -> str:
    """The digest in a checksum file: alone, or on a line that names the image as GNU's or BSD's tools do."""
    lines = [line.split() for line in text.splitlines() if line.strip()]
    if not lines:
        raise CommandError("Empty checksum file")
    if len(lines) == len(lines[0]) == 1:
        if not DIGEST.fullmatch(lines[0][0]):
            raise CommandError("Invalid checksum file: what it holds is no digest")
        return lines[0][0]
    for first, *rest in lines:
        if rest and rest[-1] in (name, f"*{name}") and DIGEST.fullmatch(first):
            return first
        if f"({name})" in rest[:-1] and DIGEST.fullmatch(rest[-1]) and not first.startswith("#"):
            return rest[-1]
    raise CommandError(f"Checksum file does not contain name {name}")
