"""One node's virtual hardware."""

import re
from dataclasses import dataclass, fields
from typing import Annotated, Literal, cast

from pydantic import PlainValidator

from devenv.config import units
from devenv.config.values import Allowed, words_or_none

BmcDriver = Literal["ipmi", "redfish", "redfish-virtualmedia", "redfish-uefihttp"]
BootMode = Literal["legacy", "UEFI", "UEFISecureBoot"]
DiskBus = Literal["scsi", "virtio", "sata"]
ScsiModel = Literal["virtio-scsi", "lsilogic"]
NicModel = Literal["virtio", "e1000", "e1000e", "rtl8139"]
Filesystem = Literal["ext4", "xfs"]

MIXED_DRIVERS: tuple[BmcDriver, ...] = ("ipmi", "redfish", "redfish-virtualmedia")
MAX_DATA_DISKS = 16


@dataclass(frozen=True)
class DataDisk:
    size_bytes: int
    filesystem: Filesystem | None = None

    def __str__(self) -> str:
        mebibytes = self.size_bytes >> 20
        size = f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes >> 10}G"
        return f"{size}:{self.filesystem}" if self.filesystem else size


def _data_disk(text: str) -> DataDisk:
    match = re.fullmatch(r"([^:]+)(?::(ext4|xfs))?", text.lower())
    if not match or not 0 < (mebibytes := units.count(match[1], units.BYTES, units.MIB)) < 1 << 40:
        raise ValueError(text)
    return DataDisk(mebibytes * units.MIB, cast(Filesystem | None, match[2]))


def _data_disks(text: str) -> tuple[DataDisk, ...]:
    disks = tuple(map(_data_disk, words_or_none(text)))
    if len(disks) > MAX_DATA_DISKS:
        raise ValueError(text)
    return disks


DataDisks = Annotated[
    tuple[DataDisk, ...],
    PlainValidator(_data_disks),
    Allowed(f"none, or up to {MAX_DATA_DISKS} sizes in M, G or T with an optional :ext4 or :xfs, as 10G:ext4,20G"),
]


@dataclass(frozen=True)
class Hardware:
    bmc_driver: BmcDriver
    bmc_username: str
    bmc_password: str
    boot_mode: BootMode
    target_node_memory: int | None
    target_node_vcpus: int
    target_node_disk: int
    vm_tpm_emulator: bool
    vm_disk_bus: DiskBus
    vm_scsi_model: ScsiModel
    vm_nic_model: NicModel
    vm_rng: bool
    vm_guest_agent: bool
    vm_trunk_vlans: tuple[int, ...]
    data_disks: tuple[DataDisk, ...]
    mac: str | None


_SETTING_FIELDS = [field.name for field in fields(Hardware) if field.name not in ("data_disks", "mac")]
# The lab-wide settings that NODE_<index>_<SETTING> can override.
PER_NODE = (*_SETTING_FIELDS, "vm_data_disks", "vm_extradisks")
