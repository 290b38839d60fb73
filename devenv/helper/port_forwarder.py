"""Carries loopback ports across the border of a sandbox. It starts on the host's network, and drops root."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from devenv.helper import linux
from devenv.helper.places import Places
from devenv.helper.relay import Handler, as_proxy, relay_to

LOOPBACK = "127.0.0.1"


def main(request: dict[str, Any]) -> None:
    """Each forward listens on its `sides` (host or lab), and connects on the side that `towards` names.

    One that has a `source` connects from that address, and one that has an `address` listens there. One that
    `is_proxy` is to be named as a proxy, by a client that must believe itself to be calling the real address.
    """
    network, forwards = linux.open_namespace(Places.of(request).network), request["forwards"]
    listeners = _listeners(forwards, "host")
    # On a thread, since a rootless sandbox cannot return to the host's network.
    with ThreadPoolExecutor(1, initializer=linux.join, initargs=(network,)) as in_the_lab:
        listeners += in_the_lab.submit(_listeners, forwards, "lab").result()
    if request["towards"] == "lab":
        linux.join(network)
    linux.become(request)
    asyncio.run(_serve(listeners))


def _listeners(forwards: list[dict[str, Any]], side: str) -> list[tuple[socket.socket, Handler]]:
    listeners = []
    for forward in (forward for forward in forwards if side in forward["sides"]):
        host, port = forward["to"]
        relay = relay_to(host, port, forward.get("source"))
        relay = as_proxy(relay) if forward.get("is_proxy") else relay
        listeners.append((listen(forward["port"], forward.get("address", LOOPBACK)), relay))
    return listeners


def listen(port: int, address: str = LOOPBACK) -> socket.socket:
    listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    # asyncio does this only for sockets that it makes. Without it, an answer in two writes is held back for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


async def _serve(listeners: list[tuple[socket.socket, Handler]]) -> None:
    servers = [await asyncio.start_server(relay, sock=listener) for listener, relay in listeners]
    await asyncio.gather(*(server.serve_forever() for server in servers))
