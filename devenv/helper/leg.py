"""Plugs a container into a bridge of the host, with a veth pair."""

import os
from typing import Any

from pyroute2 import IPRoute, NetlinkError

from devenv.errors import DevenvError


def main(request: dict[str, Any]) -> None:
    name = request["name"]
    namespace = os.open(f"/proc/{int(request['pid'])}/ns/net", os.O_RDONLY)
    try:
        with IPRoute() as kernel:
            if not kernel.link_lookup(ifname=name):
                peer = {"ifname": name, "address": request["mac"], "net_ns_fd": namespace}
                kernel.link("add", ifname=name, kind="veth", peer=peer)
            (index,), (bridge,) = kernel.link_lookup(ifname=name), kernel.link_lookup(ifname=request["bridge"])
            kernel.link("set", index=index, master=bridge, state="up")
    except NetlinkError as error:
        raise DevenvError(f"cannot make the link {name}: {error.args[-1]}") from error
