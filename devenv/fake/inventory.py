"""A node's hardware, in the form in which the agent reports it."""

from typing import Any

from devenv.fake.config import Disk, Nic, NodeSpec

MANUFACTURER = "Metal3"
MODEL = "Simulated node"
FIRMWARE_VERSION = "1.0.0"
GIB = 1024**3


def inspection_report(spec: NodeSpec, *, uefi: bool) -> dict[str, Any]:
    disks = [_disk(spec, index, disk) for index, disk in enumerate(spec.disks)]
    boot_mac = spec.nics[0].mac
    # There is no `bmc_address`: all nodes share one, so Ironic could not tell them apart by it.
    inventory = {
        "hostname": spec.name,
        "boot": {"current_boot_mode": "uefi" if uefi else "bios", "pxe_interface": boot_mac},
        "cpu": {
            "model_name": "Simulated CPU",
            "architecture": spec.architecture,
            "count": spec.vcpus,
            "socket_count": 1,
            "frequency": "2000.000",
            "flags": [],
        },
        "memory": {"total": spec.memory_mib * 1024**2, "physical_mb": spec.memory_mib},
        "disks": disks,
        "interfaces": [_interface(index, nic) for index, nic in enumerate(spec.nics)],
        "system_vendor": {
            "manufacturer": MANUFACTURER,
            "product_name": MODEL,
            "serial_number": spec.uuid,
            "firmware": {"vendor": MANUFACTURER, "version": FIRMWARE_VERSION, "build_date": "01/01/2026"},
        },
    }
    return {"inventory": inventory, "root_disk": disks[0], "boot_interface": boot_mac, "error": None}


def _disk(spec: NodeSpec, index: int, disk: Disk) -> dict[str, Any]:
    return {
        "name": f"/dev/{disk.name.removeprefix('/dev/')}",
        "size": disk.size_gib * GIB,
        "model": "Simulated disk",
        "vendor": MANUFACTURER,
        "serial": f"{spec.uuid}-{index}",
        "rotational": False,
        "hctl": f"0:0:0:{index}",
        "by_path": None,
        "wwn": None,
        "wwn_with_extension": None,
        "wwn_vendor_extension": None,
        "logical_sectors": 512,
        "physical_sectors": 512,
    }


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
