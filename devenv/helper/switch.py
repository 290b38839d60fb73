"""A VLAN switch in user space, so that trunks need neither the 8021q module nor Open vSwitch.

A port is a tap device or a VM's NIC (QEMU sends its frames as UDP datagrams). A tagged port passes frames of its
listed VLANs and drops all others; an untagged port belongs to one VLAN.
"""

import contextlib
import fcntl
import os
import selectors
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from devenv.helper import linux

TAG_TYPE = b"\x81\x00"
TUNSETIFF, IFF_TAP_NO_PI = 0x400454CA, 0x1002


@dataclass(frozen=True)
class Port:
    descriptor: int
    vlans: tuple[int, ...]
    tagged: bool


class Switch:
    def __init__(self, ports: list[Port]) -> None:
        self._ports = ports
        self._last_seen: dict[tuple[int, bytes], Port] = {}

    def forward(self, source: Port, frame: bytes) -> Iterator[tuple[Port, bytes]]:
        """Where a frame goes, and what it looks like there."""
        addresses, payload, vlan = frame[:12], frame[12:], source.vlans[0]
        if source.tagged != payload.startswith(TAG_TYPE):
            return
        if source.tagged:
            vlan, payload = int.from_bytes(payload[2:4]) & 0xFFF, payload[4:]
        if vlan not in source.vlans:
            return
        self._last_seen[vlan, addresses[6:]] = source
        known = self._last_seen.get((vlan, addresses[:6]))
        for port in [known] if known else self._ports:
            if port is not source and vlan in port.vlans:
                yield port, addresses + (TAG_TYPE + vlan.to_bytes(2) if port.tagged else b"") + payload


def main(request: dict[str, Any]) -> None:
    ports = [Port(_open(port), tuple(port["vlans"]), port["tagged"]) for port in request["ports"]]
    linux.become(request)
    switch, selector = Switch(ports), selectors.DefaultSelector()
    for port in ports:
        selector.register(port.descriptor, selectors.EVENT_READ, port)
    while True:
        for key, _ in selector.select():
            # A VM that is off refuses datagrams; that is a lost frame, not a fault.
            with contextlib.suppress(OSError):
                for port, frame in switch.forward(key.data, os.read(key.fd, 65536)):
                    with contextlib.suppress(OSError):
                        os.write(port.descriptor, frame)


def _open(port: dict[str, Any]) -> int:
    if "tap" in port:
        descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH", port["tap"].encode(), IFF_TAP_NO_PI))
        return descriptor
    datagrams = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    datagrams.bind(("127.0.0.1", port["switch_port"]))
    datagrams.connect(("127.0.0.1", port["node_port"]))
    return datagrams.detach()
