"""A node's hardware, in the form in which the agent reports it."""

from typing import Any

from devenv.fake import disks
from devenv.fake.config import MANUFACTURER, MIB, MODEL, Nic
from devenv.fake.node import Node


def inspection_report(node: Node) -> dict[str, Any]:
    spec, devices = node.spec, disks.block_devices(node)
    boot_mac = spec.nics[0].mac
    # There is no `bmc_address`: all nodes share one, so Ironic could not tell them apart by it.
    inventory = {
        "hostname": spec.hostname or spec.name,
        "boot": {"current_boot_mode": "uefi" if node.boot_mode == "UEFI" else "bios", "pxe_interface": boot_mac},
        "cpu": {
            "model_name": "Simulated CPU",
            "architecture": spec.architecture,
            "count": spec.vcpus,
            "socket_count": 1,
            "frequency": "2000.000",
            "flags": [],
        },
        "memory": {"total": spec.memory_mib * MIB, "physical_mb": spec.memory_mib},
        "disks": devices,
        "interfaces": [_interface(index, nic) for index, nic in enumerate(spec.nics)],
        "system_vendor": {
            "manufacturer": MANUFACTURER,
            "product_name": MODEL,
            "serial_number": spec.uuid,
            "firmware": {"vendor": MANUFACTURER, "version": node.state.bios_version, "build_date": "01/01/2026"},
        },
    }
    report = {"inventory": inventory, "boot_interface": boot_mac, "error": None}
    return report | ({"root_disk": root} if (root := disks.default_root(devices)) else {})


def _interface(index: int, nic: Nic) -> dict[str, Any]:
    ipv6 = ":" in (nic.ip or "")
    return {
        "name": nic.name,
        "mac_address": nic.mac,
        "ipv4_address": None if ipv6 else nic.ip,
        "ipv6_address": nic.ip if ipv6 else None,
        "has_carrier": True,
        "speed_mbps": 10000,
        "vendor": "0x1af4",
        "product": "0x0001",
        "driver": "virtio_net",
        "pci_address": f"0000:{index + 1:02x}:00.0",
        "lldp": None,
        "client_id": None,
        "biosdevname": None,
    }
