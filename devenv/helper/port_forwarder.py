"""Carries loopback ports across the border of a sandbox. It starts on the host's network, and drops root."""

import asyncio
import socket
from typing import Any

from devenv.helper import linux
from devenv.helper.places import Places
from devenv.helper.relay import Handler, relay_to


def main(request: dict[str, Any]) -> None:
    """Each forward listens on its `sides` (host or lab), and connects on the side that `towards` names.

    One that has a `source` connects from that address.
    """
    sides = {
        "host": linux.open_namespace("/proc/self/ns/net"),
        "lab": linux.open_namespace(Places(request["sandbox"]).network),
    }
    listeners = []
    for forward in request["forwards"]:
        for side in forward["sides"]:
            linux.join(sides[side])
            host, port = forward["to"]
            relay = relay_to(host, port, forward.get("source"))
            listeners.append((listen(forward["port"]), relay))
    linux.join(sides[request["towards"]])
    linux.become(request["uid"], request["gid"])
    asyncio.run(_serve(listeners))


def listen(port: int) -> socket.socket:
    listener = socket.create_server(("127.0.0.1", port))
    # asyncio does this only for sockets that it makes. Without it, an answer in two writes is held back for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


async def _serve(listeners: list[tuple[socket.socket, Handler]]) -> None:
    servers = [await asyncio.start_server(relay, sock=listener) for listener, relay in listeners]
    await asyncio.gather(*(server.serve_forever() for server in servers))
