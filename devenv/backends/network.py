"""The one way out to the internet: whom to trust, which proxy to take, when to try again, and GitHub's token."""

import contextlib
import ipaddress
import ssl
import urllib.request
from collections.abc import Callable
from typing import TypeVar

import httpx

from devenv.backends import commands
from devenv.engine import scope
from devenv.errors import DevenvError

T = TypeVar("T")

STALL_SECONDS = 20.0
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60.0
FRUITLESS_TRIES = 5
# For a question that may well have no answer, as on a machine without a network.
TRIES_TO_CONNECT = 2
LOOPBACK = ("localhost", "127.0.0.0/8", "::1")
GITHUB = ("github.com", "api.github.com", "raw.githubusercontent.com")
ADVICE = "Check the address, the network, https_proxy and SSL_CERT_FILE, then try again."


class TransientError(Exception):
    """A failure that is worth another try, after at least `pause` seconds."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


class UnreachableError(DevenvError):
    def __init__(self, subject: str, reason: str) -> None:
        super().__init__(f"{subject}: {reason}", hint=ADVICE)
        self.reason = reason


def client() -> httpx.Client:
    return httpx.Client(transport=Router(), follow_redirects=True, timeout=STALL_SECONDS)


def persistently(
    attempt: Callable[[], T], subject: str, *, progress: Callable[[], int] = int, is_a_probe: bool = False
) -> T:
    """`subject` begins the error. A try after which `progress` has grown does not count."""
    tries, furthest = 0, progress()
    while True:
        try:
            return attempt()
        except (TransientError, httpx.HTTPError, httpx.InvalidURL) as error:
            tries, furthest = 1 if progress() > furthest else tries + 1, max(furthest, progress())
            reason = _reason(error)
            pause = max(FIRST_PAUSE * 2 ** (tries - 1), error.pause if isinstance(error, TransientError) else 0)
            is_silent = isinstance(error, httpx.ConnectError | httpx.TimeoutException)
            most = TRIES_TO_CONNECT if is_a_probe and is_silent else FRUITLESS_TRIES
            if tries >= most or pause > LONGEST_PAUSE or not _may_pass(error):
                raise UnreachableError(subject, reason) from error
        scope.activity(f"{subject}: {reason}; trying again")
        scope.checkpoint(pause)


def status(url: str, shown: str) -> int:
    """That of the answer to a GET, whose body is not read."""

    def ask() -> int:
        with client() as session, session.stream("GET", url) as response:
            if isinstance(failure := refusal(response), TransientError):
                raise failure
            return response.status_code

    return persistently(ask, f"cannot reach {shown}", is_a_probe=True)


def variables_for(url: str) -> dict[str, str]:
    """They make a Go program take the same way to this address."""
    proxy, trusted = proxy_for(httpx.URL(url)), commands.environment().get("SSL_CERT_FILE")
    variables = {case: proxy for name in ("http_proxy", "https_proxy") for case in (name, name.upper()) if proxy}
    if trusted := trusted or ssl.get_default_verify_paths().cafile:
        variables["SSL_CERT_FILE"] = trusted
    return variables


def _reason(error: Exception) -> str:
    if isinstance(error, httpx.TimeoutException):
        return f"the server sent nothing for {STALL_SECONDS:g} s"
    return str(error) or type(error).__name__


def _may_pass(error: Exception) -> bool:
    return isinstance(error, TransientError | httpx.TransportError) and "CERTIFICATE_VERIFY_FAILED" not in str(error)


def refusal(response: httpx.Response) -> Exception:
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
                self.transports[proxy] = httpx.HTTPTransport(proxy=proxy, verify=_trust())
            except (ValueError, ImportError):
                raise httpx.HTTPError("the proxy must be an http:// or https:// address") from None
        send = self.transports[proxy].handle_request
        if token := _token_for(request.url):
            # On a copy, so that a redirect does not carry the token away.
            headers = {**request.headers, "authorization": f"Bearer {token}"}
            response = send(httpx.Request(request.method, request.url, headers=headers, extensions=request.extensions))
            # For a token that it does not know, GitHub's server of raw files answers 404.
            if response.status_code not in (401, 404):
                return response
            response.close()
            if response.status_code == 401:
                scope.notice("GitHub does not accept GITHUB_TOKEN, so devenv goes on without it")
        return send(request)

    def close(self) -> None:
        for transport in self.transports.values():
            transport.close()


def _trust() -> ssl.SSLContext:
    """The system's store. SSL_CERT_FILE adds to it, and may come from the config file."""
    context = ssl.create_default_context()
    if path := commands.environment().get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise httpx.HTTPError(f"SSL_CERT_FILE={path} is of no use: {error.strerror or error}") from None
    return context


def _token_for(url: httpx.URL) -> str:
    token = commands.environment().get("GITHUB_TOKEN", "").strip()
    is_github = url.scheme == "https" and url.host in GITHUB and not url.userinfo
    # The library would quote a token that no header can hold in its error.
    return token if is_github and token.isascii() and token.isprintable() else ""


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
