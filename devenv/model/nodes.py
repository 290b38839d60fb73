"""A node: its identity, its BMC and its virtual hardware."""

import hashlib
import string
import uuid
from dataclasses import dataclass, field, replace
from typing import Any

from devenv.config import Hardware, Settings
from devenv.config.servers import DRIVERS, ServerEntry
from devenv.model.networks import PROVISIONING, Address

GIB = 2**30
REDFISH_PORT = 8000
FIRST_IPMI_PORT = 6230
TRUNK = "trunk"
ANY_DISK_GIB = 2**20
_UUID_NAMESPACE = uuid.UUID("6f1e0c5a-3d1b-4c57-9a53-0d7e5b1ab3d3")


def stable_uuid(lab: str, name: str) -> str:
    return str(uuid.uuid5(_UUID_NAMESPACE, f"{lab}/{name}"))


def stable_mac(lab: str, index: int, nic: int) -> str:
    """A locally administered MAC address, which is distinct within a lab by construction."""
    return (b"\x52" + hashlib.sha256(lab.encode()).digest()[:2] + index.to_bytes(2) + nic.to_bytes()).hex(":")


@dataclass(frozen=True)
class Bmc:
    driver: str
    host: Address | str
    port: int
    path: str
    username: str
    password: str
    scheme: str = ""
    verifies: bool = False  # Whether its certificate must be trusted.
    kind: str = ""  # A vendor's name for the driver, which the Bare Metal Operator knows.

    @property
    def is_redfish(self) -> bool:
        return self.driver != "ipmi"

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in str(self.host) else self.host
        return f"{self.scheme or ('https' if self.is_redfish else 'ipmi')}://{host}:{self.port}"

    @property
    def address(self) -> str:
        """The BMC's address as a BareMetalHost spells it."""
        return f"{self.kind or self.driver}+{self.origin}{self.path}" if self.is_redfish else self.origin


@dataclass(frozen=True)
class Nic:
    network: str
    mac: str


@dataclass(frozen=True)
class Disk:
    volume: str
    target: str
    bus: str
    size_bytes: int
    format: str
    filesystem: str | None = None

    @property
    def serial(self) -> str:
        """The serial number by which Ironic recognises a data disk, whatever the guest calls it."""
        return self.volume.partition(".")[0]


@dataclass(frozen=True)
class Node:
    index: int
    uuid: str
    bmc: Bmc
    nics: tuple[Nic, ...]
    hardware: Hardware
    memory_mib: int
    # These three concern its BareMetalHost. A spare is a node that the lab leaves for the user to register.
    namespace: str = field(kw_only=True)
    labels: tuple[str, ...] = field(kw_only=True, default=())
    is_spare: bool = field(kw_only=True, default=False)

    @property
    def name(self) -> str:
        return f"node-{self.index}"

    @property
    def domain(self) -> str:
        return f"node_{self.index}"

    @property
    def mac(self) -> str:
        return self.nics[0].mac

    @property
    def is_uefi(self) -> bool:
        return self.hardware.boot_mode != "legacy"

    @property
    def root_disk(self) -> Disk:
        bus = self.hardware.vm_disk_bus
        target = "vda" if bus == "virtio" else "sda"
        return Disk(f"{self.domain}.qcow2", target, bus, self.hardware.target_node_disk * GIB, "qcow2")

    @property
    def root_device_hints(self) -> dict[str, Any]:
        return {"deviceName": f"/dev/{self.root_disk.target}"}

    @property
    def data_disks(self) -> tuple[Disk, ...]:
        """The data disks: raw, so that mkfs can format them, and on virtio, so that none takes the root disk's name."""
        return tuple(
            Disk(f"{self.domain}_vd{letter}.img", f"vd{letter}", "virtio", disk.size_bytes, "raw", disk.filesystem)
            for letter, disk in zip(string.ascii_lowercase[1:], self.hardware.data_disks, strict=False)
        )

    @property
    def disks(self) -> tuple[Disk, ...]:
        return self.root_disk, *self.data_disks

    def device_name(self, disk: Disk) -> str:
        """What the guest calls a disk. Linux counts the virtio disks from vda, whatever libvirt's targets are."""
        on_virtio = [one for one in self.disks if one.bus == "virtio"]
        return f"vd{string.ascii_lowercase[on_virtio.index(disk)]}" if disk in on_virtio else disk.target

    @property
    def trunk_ports(self) -> tuple[int, int]:
        """The UDP ports at the switch's end and at the node's end of the trunk."""
        return 12000 + 2 * self.index, 12001 + 2 * self.index


@dataclass(frozen=True)
class Server(Node):
    """A real server, of whose hardware only the boot mode and perhaps the disk's size are known."""

    entry: ServerEntry = field(compare=False)

    @classmethod
    def listed(cls, settings: Settings, index: int) -> "Server":
        entry = settings.servers[index]
        given, driver = entry.bmc, DRIVERS[entry.bmc.kind]
        account = given.username, given.password
        bmc = Bmc(driver, given.host, given.port, given.path, *account, given.scheme, given.verifies, given.kind)
        hardware = replace(
            settings.hardware(-1),
            boot_mode=entry.boot_mode or settings.boot_mode,
            target_node_disk=entry.disk_gib or ANY_DISK_GIB,
            data_disks=(),
            vm_trunk_vlans=(),
        )
        nics = (Nic(PROVISIONING, entry.macs[0]),)
        identity = stable_uuid(settings.devenv_lab, entry.name)
        return cls(index, identity, bmc, nics, hardware, 0, entry, namespace=settings.namespace)

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def root_device_hints(self) -> dict[str, Any]:
        return self.entry.root_device_hints
