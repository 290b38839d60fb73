"""Makes bridges, veth pairs, taps and their addresses match a description.

A link is `{"kind": ..., "peer": ..., "master": ..., "addresses": [...]}`. Links made here have the lab's id as
their alias, and no other link is ever removed. `others` lists addresses that another program may put on a link, and
`usable` lists such addresses that must work before the link has a carrier.
"""

import ipaddress
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pyroute2 import IPRoute, NetlinkError

from devenv.errors import DevenvError
from devenv.helper.netlink import listed

Difference = tuple[str, str, Callable[[], object]]
MADE_BY_US = {"bridge", "veth", "tap"}
NO_DUPLICATE_DETECTION, TENTATIVE, PERMANENT = 0x02, 0x40, 0x80


def main(request: dict[str, Any]) -> list[tuple[str, str]]:
    return converge(request["links"], request["label"], dry_run=request["dry_run"])


def converge(links: dict[str, dict[str, Any]], lab_id: str = "", *, dry_run: bool = False) -> list[tuple[str, str]]:
    """Return each difference as (action, resource), having mended it unless `dry_run`."""
    changes = []
    with IPRoute() as kernel:
        for action, resource, mend in _Links(kernel, lab_id).differences(links):
            changes.append((action, resource))
            try:
                if not dry_run:
                    mend()
            except NetlinkError as error:
                raise DevenvError(f"cannot {action} {resource}: {error.args[-1]}") from error
    return changes


class _Links:
    def __init__(self, kernel: Any, lab_id: str) -> None:
        self._kernel = kernel
        self._lab_id = lab_id

    def differences(self, wanted: dict[str, dict[str, Any]]) -> Iterator[Difference]:
        for link in listed(self._kernel.get_links):
            if self._lab_id and link.get("ifalias") == self._lab_id and link.get("ifname") not in wanted:
                yield "remove", f"link {link.get('ifname')}", partial(self._kernel.link, "del", index=link["index"])
        for name, description in wanted.items():
            ours = description["kind"] in MADE_BY_US
            if (link := self._find(name)) is None and ours:
                yield "create", f"link {name}", partial(self._create, name, description)
            elif link is not None and ours and link.get("ifalias") != self._lab_id:
                raise DevenvError(f"a link named {name} exists, and this lab did not make it")
            if (link := self._find(name)) is not None:
                yield from self._attributes(link, description)

    def _find(self, name: str) -> Any:
        indexes = self._kernel.link_lookup(ifname=name)
        return self._kernel.get_links(*indexes)[0] if indexes else None

    def _create(self, name: str, description: dict[str, Any]) -> None:
        match description["kind"]:
            case "bridge":
                self._kernel.link("add", ifname=name, kind="bridge", br_forward_delay=0, br_mcast_snooping=0)
            case "veth":
                self._kernel.link("add", ifname=name, kind="veth", peer=description["peer"])
            case "tap":
                self._kernel.link("add", ifname=name, kind="tuntap", mode="tap")
        self._kernel.link("set", index=self._find(name)["index"], ifalias=self._lab_id)

    def _attributes(self, link: Any, description: dict[str, Any]) -> Iterator[Difference]:
        name, index = link.get("ifname"), link["index"]
        master = self._find(description["master"]) if description.get("master") else None
        if master is not None and link.get("master") != master["index"]:
            enslave = partial(self._kernel.link, "set", index=index, master=master["index"])
            yield "update", f"link {name} in {description['master']}", enslave
        if link.get("state") != "up":
            yield "update", f"link {name} up", partial(self._kernel.link, "set", index=index, state="up")
        if description.get("addresses"):
            yield from self._addresses(name, index, description["addresses"], description.get("others", []))
        for text in self._flagged(index, TENTATIVE) if description.get("usable") else ():
            if text in description["usable"]:
                yield "update", f"address {text} on {name}", partial(self._add_anew, index, text)

    def _addresses(self, name: str, index: int, wanted: list[str], others: list[str]) -> Iterator[Difference]:
        # Backwards, because removing a subnet's first address takes the others with it.
        for text in reversed(self._flagged(index, PERMANENT)):
            if text not in wanted + others and not ipaddress.ip_interface(text).is_link_local:
                yield "remove", f"address {text} on {name}", partial(self._address, "del", index, text)
        for text in [text for text in wanted if text not in self._flagged(index, PERMANENT)]:
            yield "create", f"address {text} on {name}", partial(self._address, "add", index, text)

    def _flagged(self, index: int, flag: int) -> list[str]:
        entries = [entry for entry in listed(self._kernel.get_addr, index=index) if entry["flags"] & flag]
        return [f"{entry.get('address')}/{entry['prefixlen']}" for entry in entries]

    def _address(self, command: str, index: int, text: str) -> None:
        self._kernel.addr(command, index=index, address=text, flags=NO_DUPLICATE_DETECTION)

    def _add_anew(self, index: int, text: str) -> None:
        for command in "del", "add":
            self._address(command, index, text)
