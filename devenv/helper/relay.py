"""Copies bytes between an accepted connection and a TCP address."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_RELAYS: set[asyncio.Task[Any]] = set()


def relay_to(host: str, port: int, source: str | None = None) -> Handler:
    local = (source, 0) if source else None

    async def handle(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        _keep(asyncio.current_task())
        with contextlib.closing(to_client), contextlib.suppress(OSError):
            from_server, to_server = await asyncio.open_connection(host, port, local_addr=local)
            with contextlib.closing(to_server):
                await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))

    return handle


def as_proxy(relay: Handler) -> Handler:
    """Answers a client's CONNECT request, and then relays. The address that the client asks for plays no part."""

    async def handle(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with contextlib.closing(to_client), contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError):
            await from_client.readuntil(b"\r\n\r\n")
            to_client.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await relay(from_client, to_client)

    return handle


def _keep(task: asyncio.Task[Any] | None) -> None:
    """Once its client has sent all, nothing else refers to a relay's task.

    The garbage collector would close its sockets behind the event loop's back, which can hang a later connection.
    """
    if task:
        _RELAYS.add(task)
        task.add_done_callback(_RELAYS.discard)


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(256 * 1024):
        sink.write(data)
        await sink.drain()
    sink.write_eof()
