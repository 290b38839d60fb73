"""Puts one of the host's own interfaces in a bridge, and restores it as it was.

A bridge's port cannot use its addresses, so they move to the bridge with their routes, and later move back.
"""

import contextlib
import errno
import socket
from collections.abc import Iterator
from typing import Any

from pyroute2 import IPRoute, NetlinkError

from devenv.errors import DevenvError
from devenv.helper.netlink import listed

MAIN_TABLE, MADE_BY_KERNEL, GLOBAL, NO_DUPLICATE_DETECTION = 254, 2, 0, 0x02

State = dict[str, Any]


def describe(name: str) -> State | None:
    """The interface's `master`, `up`, `addresses` and `routes`. Anyone may ask."""
    with IPRoute() as kernel:
        if not (index := _index(kernel, name)):
            return None
        (link,) = kernel.get_links(index)
        addresses = [entry for entry in listed(kernel.get_addr, index=index) if entry["scope"] == GLOBAL]
        return {
            "master": kernel.get_links(link.get("master"))[0].get("ifname") if link.get("master") else None,
            "up": link.get("state") == "up",
            "addresses": [f"{entry.get('address')}/{entry['prefixlen']}" for entry in addresses],
            "routes": list(_routes(kernel, index)),
        }


def labelled(lab_id: str) -> set[str]:
    """The links that a lab made."""
    with IPRoute() as kernel:
        return {link.get("ifname") for link in listed(kernel.get_links) if link.get("ifalias") == lab_id}


def addresses_by_interface() -> dict[str, list[str]]:
    with IPRoute() as kernel:
        names = {link["index"]: link.get("ifname") for link in listed(kernel.get_links)}
        found: dict[str, list[str]] = {name: [] for name in names.values()}
        for entry in listed(kernel.get_addr):
            found.setdefault(names.get(entry["index"], ""), []).append(f"{entry.get('address')}/{entry['prefixlen']}")
        return found


def main(request: dict[str, Any]) -> None:
    """Attach or restore an interface. `before` is what `describe` said before the interface was first attached."""
    name, before = request["name"], request["before"]
    try:
        with IPRoute() as kernel:
            port, bridge = _index(kernel, name), _index(kernel, request["bridge"])
            if request["attach"]:
                kernel.link("set", index=port, master=bridge, state="up")
                _move(kernel, before, port, bridge)
            elif port:
                kernel.link("set", index=port, master=0, state="up" if before["up"] else "down")
                _move(kernel, before, bridge, port)
    except NetlinkError as error:
        raise DevenvError(f"cannot move the interface {name}: {error.args[-1]}") from error


def _index(kernel: Any, name: str) -> int:
    return next(iter(kernel.link_lookup(ifname=name)), 0)


def _routes(kernel: Any, index: int) -> Iterator[dict[str, Any]]:
    """The interface's routes. Routes with a gateway come last, since they may need another route to reach it."""
    found = listed(kernel.get_routes, family=socket.AF_INET) + listed(kernel.get_routes, family=socket.AF_INET6)
    for route in sorted(found, key=lambda route: bool(route.get("gateway"))):
        if route.get("oif") == index and route.get("table") == MAIN_TABLE and route["proto"] != MADE_BY_KERNEL:
            fields = ("family", "dst", "dst_len", "gateway", "priority", "prefsrc", "scope", "proto")
            yield {field: route.get(field) for field in fields if route.get(field) is not None}


def _move(kernel: Any, state: State, source: int, target: int) -> None:
    for route in reversed(state["routes"]) if source else ():
        with _tolerating(errno.ESRCH, errno.EINVAL):
            kernel.route("del", oif=source, **route)
    for address in reversed(state["addresses"]) if source else ():
        with _tolerating(errno.EADDRNOTAVAIL):
            kernel.addr("del", index=source, address=address)
    for address in state["addresses"]:
        with _tolerating(errno.EEXIST):
            kernel.addr("add", index=target, address=address, flags=NO_DUPLICATE_DETECTION)
    for route in state["routes"]:
        with _tolerating(errno.EEXIST):
            kernel.route("add", oif=target, **route)


@contextlib.contextmanager
def _tolerating(*already_so: int) -> Iterator[None]:
    try:
        yield
    except NetlinkError as error:
        if error.code not in already_so:
            raise
