"""Fetching a file so that its destination is either absent or whole and checked."""

import re
from collections.abc import Container, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from devenv.backends.checksums import Checksum, digest_of, find_checksum
from devenv.engine import scope
from devenv.errors import DevenvError, UsageError

CHUNK = 1024 * 1024
MISSING = 404, 410
# Object stores answer so for a file that they do not have.
MISSING_IF_OPTIONAL = *MISSING, 401, 403


class NotPublishedError(DevenvError):
    """There is no such file, as opposed to a failure to fetch it."""

    def __init__(self, url: str) -> None:
        super().__init__(f"{shown(url)} does not exist")
        self.url = url


def download(url: str, destination: Path, *, sha256: str | None = None, checksum_url: str | None = None) -> None:
    """Fetch an http(s) or file URL or a local path.

    What an interrupted call fetched stays beside `destination` for the next; so callers that share one must take turns.
    """
    part = destination.with_name(f"{destination.name}.part")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        checksum = Checksum("sha256", sha256.lower()) if sha256 else None
        if checksum_url and not checksum:
            checksum = _published_checksum(url, checksum_url, part.with_suffix(".checksum"))
        if checksum and destination.is_file() and digest_of(destination, checksum.algorithm) == checksum.digest:
            return
        _fetch_checked(url, part, checksum)
        part.replace(destination)
    except OSError as error:
        raise DevenvError(f"cannot download {shown(url)} to {destination}: {error.strerror or error}") from error


def download_checked_if_possible(url: str, destination: Path, checksum_suffixes: Sequence[str]) -> None:
    """Download a file, and check it against the first checksum file that is published beside it."""
    for suffix in checksum_suffixes:
        try:
            download(url, destination, checksum_url=url + suffix)
            return
        except NotPublishedError as error:
            if error.url == url:
                raise
    download(url, destination)
    scope.notice(f"{shown(url)} is used unchecked, because no checksum is published beside it")


def exists(url: str) -> bool:
    """Raises if the server does not say."""
    if path := _local(url):
        return path.exists()
    from devenv.backends import network

    status = network.status(url, shown(url))
    if status >= 300 and status not in MISSING_IF_OPTIONAL:
        raise network.UnreachableError(f"cannot reach {shown(url)}", f"the server answered {status}")
    return status < 300


def shown(url: str) -> str:
    """The URL without its password and query, which may be secret."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url)


def file_name(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path) if "://" in url else url).name


def _published_checksum(url: str, checksum_url: str, listing: Path) -> Checksum:
    try:
        _fetch(checksum_url, listing, MISSING_IF_OPTIONAL)
        checksum = find_checksum(listing.read_text(errors="replace"), file_name(url))
    finally:
        listing.unlink(missing_ok=True)
    if checksum is None:
        raise DevenvError(f"{shown(checksum_url)} holds no checksum for {file_name(url)}")
    return checksum


def _fetch_checked(url: str, part: Path, checksum: Checksum | None) -> None:
    # A wrong result gets a second try, from the first byte: the fault may have been in a part that was resumed.
    for _ in range(2):
        _fetch(url, part)
        if checksum is None or (found := digest_of(part, checksum.algorithm)) == checksum.digest:
            return
        part.unlink()
    assert checksum
    raise DevenvError(
        f"{shown(url)} has the wrong checksum: its {checksum.algorithm} is {found}, not {checksum.digest}",
        hint="The file was thrown away. The server, or a proxy on the way, gives something else than was published.",
    )


def _local(url: str) -> Path | None:
    """None for a file on a web server."""
    scheme, separator, _ = url.partition("://")
    if not separator or scheme == "file":
        return Path(unquote(urlsplit(url).path) if separator else url)
    if scheme.lower() not in ("http", "https"):
        raise UsageError(f"cannot download {shown(url)}: only http, https, file and plain paths are supported")
    return None


def _fetch(url: str, part: Path, absent: Container[int] = MISSING) -> None:
    if source := _local(url):
        _copy(url, source, part)
        return
    from devenv.backends.http_transfer import fetch

    if not fetch(url, part, label=file_name(url), shown=shown(url), absent=absent):
        raise NotPublishedError(url)


def _copy(url: str, source: Path, part: Path) -> None:
    if not source.exists():
        raise NotPublishedError(url)
    total = source.stat().st_size
    with source.open("rb") as reader, part.open("wb") as writer:
        while chunk := reader.read(CHUNK):
            writer.write(chunk)
            scope.transfer(source.name, writer.tell(), total)
            scope.checkpoint()
