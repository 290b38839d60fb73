"""What the nodes read from the lab's web servers. A file that many nodes want is read once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import SplitResult, urlsplit

import aiohttp

from devenv.fake.config import SimulatorConfig

T = TypeVar("T")
Chunks = AsyncIterator[bytes]
Reader = Callable[[Chunks], Coroutine[None, None, T]]

CONNECTIONS = 16
REMEMBERED_FILES = 4096
CHUNK_BYTES = 2**20
NO_SUCH_METHOD = (405, 501)


class DownloadError(Exception):
    """The server did not answer, or did not give the file."""


class OutOfReachError(Exception):
    """The URL, or its redirect, leads where the simulator does not go. Nothing is known of the file."""


class Downloads:
    def __init__(self, config: SimulatorConfig) -> None:
        self._hosts = {config.address, urlsplit(config.ironic_url).hostname}
        self._networks = config.networks
        self._readings: dict[Hashable, asyncio.Task[Any]] = {}
        self._session = aiohttp.ClientSession(
            # The agent and the BMC of a VM accept any certificate too.
            connector=aiohttp.TCPConnector(ssl=False, limit_per_host=CONNECTIONS),
            timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=60),
            headers={"Accept-Encoding": "identity"},
            read_bufsize=CHUNK_BYTES,
        )

    async def close(self) -> None:
        for reading in list(self._readings.values()):
            reading.cancel()
        await self._session.close()

    async def require(self, url: str) -> None:
        """Raise if the file is known not to be there."""
        with contextlib.suppress(OutOfReachError):
            await self._version(url, None)

    async def text(self, url: str, authorization: str | None = None) -> str:
        """The start of a file that should be small."""
        content = b""
        async with self._request("GET", url, authorization) as response:
            while len(content) < CHUNK_BYTES and (chunk := await response.content.readany()):
                content += chunk
        return content.decode(errors="replace")

    async def read(self, url: str, reader: Reader[T], purpose: Hashable, authorization: str | None = None) -> T:
        """What `reader` makes of a file. That is kept for each `purpose`, until the file changes on the server."""
        tag, modified, length = await self._version(url, authorization)
        # Each node may have a URL of its own for the same file, which then has the same tag.
        key = purpose, tag or url, modified, length
        reading: asyncio.Task[T] | None = self._readings.pop(key, None)
        if not reading:
            reading = asyncio.create_task(self._read(url, reader, authorization))

            def forget_unless_lasting(done: asyncio.Task[T]) -> None:
                if done.cancelled() or done.exception() or not (tag or modified):
                    self._readings.pop(key, None)

            reading.add_done_callback(forget_unless_lasting)
        self._readings[key] = reading
        if len(self._readings) > REMEMBERED_FILES:
            del self._readings[next(iter(self._readings))]
        return await asyncio.shield(reading)  # This node may lose power while others still wait.

    async def _read(self, url: str, reader: Reader[T], authorization: str | None) -> T:
        async with self._request("GET", url, authorization) as response:
            return await reader(response.content.iter_chunked(CHUNK_BYTES))

    async def _version(self, url: str, authorization: str | None) -> tuple[str | None, ...]:
        async with self._request("HEAD", url, authorization) as response:
            names = "ETag", "Last-Modified", "Content-Length"
            return tuple(response.headers.get(name) if response.ok else None for name in names)

    @contextlib.asynccontextmanager
    async def _request(self, method: str, url: str, authorization: str | None) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {"Authorization": authorization} if authorization else None
        try:
            parts = urlsplit(url)
            if not self._is_in_the_lab(parts):
                raise OutOfReachError(f"{parts.hostname} is outside the lab")
            shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # Without any secret.
            async with self._session.request(method, url, headers=headers, allow_redirects=False) as response:
                if 300 <= response.status < 400:
                    raise OutOfReachError(f"{shown} redirects elsewhere")
                if not response.ok and not (method == "HEAD" and response.status in NO_SUCH_METHOD):
                    raise DownloadError(f"got status code {response.status} from {shown}")
                yield response
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise DownloadError(str(error) or "the server does not answer") from error

    def _is_in_the_lab(self, url: SplitResult) -> bool:
        """A name is not looked up, since that alone would be a call to the outside."""
        if url.scheme not in ("http", "https") or not url.hostname:
            return False
        try:
            return url.hostname in self._hosts or any(ip_address(url.hostname) in network for network in self._networks)
        except ValueError:
            return False
