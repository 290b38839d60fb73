"""A node as the simulator describes it."""

import math
from ipaddress import IPv4Network

from devenv.fake.config import Disk, Nic, NodeSpec
from devenv.model.lab import LabSpec
from devenv.model.nodes import GIB, Node

AGENT_PORT = 9999
# Set aside for benchmarks, so no real machine has these addresses. They are reported, and never configured.
REPORTED_ADDRESSES = IPv4Network("198.18.0.0/16")


def simulated(lab: LabSpec, node: Node) -> NodeSpec:
    networks = len(lab.networks)
    first = 1 + node.index * networks
    return NodeSpec(
        name=node.name,
        uuid=node.uuid,
        boot_mode=node.hardware.boot_mode,
        vcpus=node.hardware.target_node_vcpus,
        memory_mib=node.memory_mib,
        disks=tuple(Disk(name=disk.target, size_gib=math.ceil(disk.size_bytes / GIB)) for disk in node.disks),
        nics=tuple(
            Nic(
                name=f"enp{position + 1}s0", mac=nic.mac, ip=_address(first + position) if position < networks else None
            )
            for position, nic in enumerate(node.nics)
        ),
    )


def _address(number: int) -> str | None:
    return str(REPORTED_ADDRESSES[number]) if number < REPORTED_ADDRESSES.num_addresses - 1 else None
