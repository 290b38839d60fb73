"""Getting a file's bytes over a bad network, on which a transfer has to be resumed."""

import math
import re
import time
from collections.abc import Container
from functools import partial
from pathlib import Path

import httpx

from devenv.backends import network
from devenv.backends.network import TransientError
from devenv.engine import scope

REPORT_SECONDS = 0.1


class Part:
    """A partly downloaded file, with the server's name for the version that its bytes belong to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.version_file = path.with_name(f"{path.name}.version")

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def resume_headers(self) -> dict[str, str]:
        # Without a version, the halves of two different files could be joined.
        version = self.version_file.read_text() if self.size and self.version_file.exists() else ""
        return {"Range": f"bytes={self.size}-", "If-Range": version} if version else {}

    def restart(self, version: str = "") -> None:
        self.path.write_bytes(b"")
        self.version_file.write_text(version)


def fetch(url: str, path: Path, *, label: str, shown: str, absent: Container[int]) -> bool:
    """Complete the file at `path`. False means that the server answered with a status in `absent`."""
    part = Part(path)
    with network.client() as client:
        attempt = partial(_try_once, client, url, part, label, absent)
        found = network.persistently(attempt, f"cannot download {shown}", progress=lambda: part.size)
    part.version_file.unlink(missing_ok=True)
    return found


def _try_once(client: httpx.Client, url: str, part: Part, label: str, absent: Container[int]) -> bool:
    with client.stream("GET", url, headers={"Accept-Encoding": "identity", **part.resume_headers()}) as response:
        if response.status_code in absent:
            return False
        total = _accept(response, part)
        reported = -math.inf
        with part.path.open("ab") as file:
            for chunk in response.iter_raw():
                file.write(chunk)
                if time.monotonic() - reported > REPORT_SECONDS:
                    reported = time.monotonic()
                    scope.transfer(label, file.tell(), total)
                    scope.checkpoint()
    if total not in (None, part.size):
        raise TransientError(f"the server sent {part.size} of {total} bytes")
    scope.transfer(label, part.size, part.size)
    return True


def _accept(response: httpx.Response, part: Part) -> int | None:
    """Make `part` end where the response begins, and return the size of the whole file if it is known."""
    headers = response.headers
    if response.status_code == 200:
        part.restart(_version(headers))
        return int(headers["Content-Length"]) if "Content-Length" in headers else None
    if response.status_code not in (206, 416):
        raise network.refusal(response)
    span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
    same_file = _version(headers) in ("", response.request.headers.get("If-Range"))
    if not (span and int(span[1]) == part.size and same_file):
        part.restart()
        raise TransientError("the server did not resume where it was asked to")
    return int(span[2])


def _version(headers: httpx.Headers) -> str:
    tag: str = headers.get("ETag", "")
    return tag if tag.startswith('"') and tag.isascii() else headers.get("Last-Modified", "")
