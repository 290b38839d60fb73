"""A node as the simulator describes it."""

from ipaddress import IPv4Network

from devenv.fake.config import Disk, Nic, NodeSpec
from devenv.model.lab import LabSpec
from devenv.model.nodes import GIB, Node

AGENT_PORT = 9999
# Set aside for benchmarks, so no real machine has these addresses. They are reported, and never configured.
REPORTED_ADDRESSES = IPv4Network("198.18.0.0/16")


def simulated(lab: LabSpec, node: Node) -> NodeSpec:
    return NodeSpec(
        name=node.name,
        uuid=node.uuid,
        hostname=lab.settings.node_hostname_format % node.index,
        boot_mode=node.hardware.boot_mode,
        vcpus=node.hardware.target_node_vcpus,
        memory_mib=node.memory_mib,
        disks=tuple(
            Disk(name=node.device_name(one), size_gib=one.size_bytes / GIB, serial=one.serial) for one in node.disks
        ),
        nics=tuple(_nic(lab, node, position) for position in range(len(node.nics))),
    )


def _nic(lab: LabSpec, node: Node, position: int) -> Nic:
    number = 1 + node.index * len(lab.networks) + position
    has_address = position < len(lab.networks) and number < REPORTED_ADDRESSES.num_addresses - 1
    address = str(REPORTED_ADDRESSES[number]) if has_address else None
    return Nic(name=f"enp{position + 1}s0", mac=node.nics[position].mac, ip=address)
