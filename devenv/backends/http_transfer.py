"""Getting a file's bytes over a bad network: resuming, backing off, and choosing the proxy."""

import contextlib
import ipaddress
import math
import re
import ssl
import time
import urllib.request
from pathlib import Path

import httpx

from devenv.backends import commands
from devenv.engine import scope
from devenv.errors import DevenvError

STALL_SECONDS = 20.0
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60.0
FRUITLESS_TRIES = 5
REPORT_SECONDS = 0.1
LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


class TransientError(Exception):
    """A failure that is worth another try, after at least `pause` seconds."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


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


def fetch(url: str, path: Path, *, label: str, shown: str) -> bool:
    """Complete the file at `path`. False means that the server has no such file."""
    part = Part(path)
    tries, furthest = 0, part.size
    with httpx.Client(transport=Router(), follow_redirects=True, timeout=STALL_SECONDS) as client:
        while True:
            try:
                found = _try_once(client, url, part, label)
                part.version_file.unlink(missing_ok=True)
                return found
            except (TransientError, httpx.HTTPError, httpx.InvalidURL) as error:
                tries = 1 if part.size > furthest else tries + 1
                furthest = max(furthest, part.size)
                reason = _reason(error)
                pause = max(FIRST_PAUSE * 2 ** (tries - 1), error.pause if isinstance(error, TransientError) else 0)
                if tries >= FRUITLESS_TRIES or pause > LONGEST_PAUSE or not _may_pass(error):
                    hint = "Check the address, the network, https_proxy and SSL_CERT_FILE, then try again."
                    raise DevenvError(f"cannot download {shown}: {reason}", hint=hint) from error
            scope.activity(f"{label}: {reason}; trying again")
            scope.checkpoint(pause)


def _reason(error: Exception) -> str:
    if isinstance(error, httpx.TimeoutException):
        return f"the server sent nothing for {STALL_SECONDS:g} s"
    return str(error) or type(error).__name__


def _may_pass(error: Exception) -> bool:
    return isinstance(error, TransientError | httpx.TransportError) and "CERTIFICATE_VERIFY_FAILED" not in str(error)


def _try_once(client: httpx.Client, url: str, part: Part, label: str) -> bool:
    with client.stream("GET", url, headers={"Accept-Encoding": "identity", **part.resume_headers()}) as response:
        if response.status_code in (404, 410):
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
        raise _refusal(response)
    span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
    same_file = _version(headers) in ("", response.request.headers.get("If-Range"))
    if not (span and int(span[1]) == part.size and same_file):
        part.restart()
        raise TransientError("the server did not resume where it was asked to")
    return int(span[2])


def _version(headers: httpx.Headers) -> str:
    tag: str = headers.get("ETag", "")
    return tag if tag.startswith('"') and tag.isascii() else headers.get("Last-Modified", "")


def _refusal(response: httpx.Response) -> Exception:
    reason = f"the server answered {response.status_code} {response.reason_phrase}"
    pause = response.headers.get("Retry-After", "")
    if pause.isdecimal():
        return TransientError(f"{reason}, and asks for a pause of {pause} s", int(pause))
    if response.status_code in (408, 429) or response.is_server_error:
        return TransientError(reason)
    return httpx.HTTPError(reason)


class Router(httpx.BaseTransport):
    """Chooses for each request, and so anew after a redirect, between the proxy and a direct connection."""

    def __init__(self) -> None:
        self.transports: dict[str | None, httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(request.url)
        if proxy not in self.transports:
            try:
                self.transports[proxy] = httpx.HTTPTransport(proxy=proxy, verify=ssl.create_default_context())
            except (ValueError, ImportError):
                raise httpx.HTTPError("the proxy must be an http:// or https:// address") from None
        return self.transports[proxy].handle_request(request)

    def close(self) -> None:
        for transport in self.transports.values():
            transport.close()


def proxy_for(url: httpx.URL) -> str | None:
    variables = sorted(commands.environment().items())  # Lower case sorts last, and so wins.
    proxies = {name.lower().removesuffix("_proxy"): text for name, text in variables if name.lower().endswith("_proxy")}
    proxy = proxies.get(url.scheme) or proxies.get("all")
    direct = [*LOOPBACK, *proxies.get("no", "").split(",")]
    is_exempt = urllib.request.proxy_bypass_environment(url.netloc.decode(), proxies)  # type: ignore[attr-defined]
    if not proxy or is_exempt or any(_covers(d, url.host) for d in direct):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(name_or_network: str, host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(name_or_network.strip(), strict=False)
    return host == name_or_network
