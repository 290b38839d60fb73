"""Plugs a container into a bridge of the host, with a veth pair. Without a `peer`, only unplugs it."""

import os
from typing import Any

from pyroute2 import IPRoute, NetlinkError

from devenv.errors import DevenvError
from devenv.helper.netlink import listed


def main(request: dict[str, Any]) -> None:
    name = request["name"]
    try:
        with IPRoute() as kernel:
            for link in listed(kernel.get_links):
                if link.get("ifname") == name and (link.get("ifalias") or "").startswith(f"{request['label']} "):
                    kernel.link("del", index=link["index"])
            if "peer" in request:
                _plug(kernel, name, **request["peer"])
    except NetlinkError as error:
        raise DevenvError(f"cannot change the link {name}: {error.args[-1]}") from error


def _plug(kernel: Any, name: str, bridge: str, mac: str, pid: int, alias: str) -> None:
    namespace = os.open(f"/proc/{int(pid)}/ns/net", os.O_RDONLY)
    kernel.link("add", ifname=name, kind="veth", peer={"ifname": name, "address": mac, "net_ns_fd": namespace})
    (index,), (master,) = kernel.link_lookup(ifname=name), kernel.link_lookup(ifname=bridge)
    kernel.link("set", index=index, master=master, state="up", ifalias=alias)
