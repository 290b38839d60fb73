"""A node's block devices as its agent sees them, and which of them holds the image."""

from collections.abc import Collection, Iterable
from typing import Any

from devenv.fake import hints
from devenv.fake.config import GIB, MANUFACTURER, Disk
from devenv.fake.errors import CommandError
from devenv.fake.hints import Device
from devenv.fake.node import Node
from devenv.fake.state import Volume

SMALLEST_ROOT_DISK = 4 * GIB


def block_devices(node: Node) -> list[Device]:
    """The RAID controller hides the drives of its volumes. The members of a software array stay in sight."""
    volumes, arrays = node.state.volumes, node.state.arrays
    hidden = members_of(volumes)
    drives = [_drive(node, index, disk) for index, disk in enumerate(node.spec.disks) if disk.path not in hidden]
    return [
        *(_volume(node, index, volume) for index, volume in enumerate(volumes)),
        *drives,
        *(_device(array.device, array.size, model=None, vendor=None) for array in arrays),
    ]


def members_of(volumes: Iterable[Volume]) -> set[str]:
    return {member for volume in volumes for member in volume.members}


def default_root(devices: Iterable[Device]) -> Device | None:
    """Without hints, the agent takes the smallest disk that is large enough."""
    large = (device for device in devices if device["size"] >= SMALLEST_ROOT_DISK)
    return min(large, key=lambda device: (device["size"], device["name"]), default=None)


def root_device(node: Node, record: dict[str, Any]) -> Device:
    """The device to write an image to. `record` is the node as Ironic has it."""
    devices = unspared(node, record)
    if agent := node.state.agent:
        for array in node.state.arrays:
            if (is_root := agent.root_arrays.get(array.device)) is True:
                return next(device for device in block_devices(node) if device["name"] == array.device)
            if is_root is False:
                devices = [device for device in devices if device["name"] not in (array.device, *array.members)]
    wanted = record["instance_info"].get("root_device") or record["properties"].get("root_device")
    if wanted and (found := matching(node, devices, wanted)):
        return found[0]
    if not wanted and (smallest := default_root(devices)):
        return smallest
    reason = f"using these hints {wanted}" if wanted else "as there are no hints, and every disk is smaller than 4 GiB"
    raise CommandError(f"No suitable device was found for deployment {reason}")


def unspared(node: Node, record: dict[str, Any]) -> list[Device]:
    """The devices that the node's property skip_block_devices leaves for cleaning and deploying."""
    devices, spared = block_devices(node), set[str]()
    for hint in record["properties"].get("skip_block_devices") or ():
        if "volume_name" not in hint:
            spared |= {device["name"] for device in matching(node, devices, hint)}
    spared |= {array.device for array in spared_arrays(node, record)}
    return [device for device in devices if device["name"] not in spared]


def spared_arrays(node: Node, record: dict[str, Any]) -> list[Volume]:
    names = {hint.get("volume_name") for hint in record["properties"].get("skip_block_devices") or ()}
    return [array for array in node.state.arrays if array.name in names]


def matching(node: Node, devices: Iterable[Device], wanted: dict[str, Any]) -> list[Device]:
    """A drive also answers to the serial number under which an earlier release had it inspected."""
    earlier = {disk.path: f"{node.spec.uuid}-{index}" for index, disk in enumerate(node.spec.disks)}
    known = (device | {"serial": [device["serial"], earlier.get(device["name"])]} for device in devices)
    return hints.matching(known, wanted)


def image_device(node: Node) -> str | None:
    return (node.state.image_device or node.spec.disks[0].path) if node.state.has_image else None


def wipe(node: Node, devices: Collection[str]) -> None:
    """What was on these devices is gone, and so is what was on any array that is built on them."""
    broken = [array for array in node.state.arrays if set(array.members) & set(devices)]
    if image_device(node) in (*devices, *(array.device for array in broken)):
        node.state.has_image, node.state.image_device = False, None
    node.state.arrays = [array for array in node.state.arrays if array not in broken]


def erase(node: Node, record: dict[str, Any]) -> None:
    """Cleaning empties an array, and leaves it standing."""
    wipe(node, {device["name"] for device in unspared(node, record)} - members_of(node.state.arrays))


def serial_of(node: Node, disk: Disk) -> str:
    return disk.serial or f"{node.spec.uuid}-{node.spec.disks.index(disk)}"


def _drive(node: Node, index: int, disk: Disk) -> Device:
    serial, port = serial_of(node, disk), f"/dev/disk/by-path/pci-0000:{0x10 + index:02x}:00.0"
    if disk.path.startswith("/dev/vd"):
        return _device(
            disk.path,
            disk.size,
            serial=serial,
            by_path=port.replace("pci-", "virtio-pci-"),
            model=None,
            vendor="0x1af4",
        )
    address = f"0:0:0:{index}"
    return _device(disk.path, disk.size, serial=serial, by_path=f"{port}-scsi-{address}", hctl=address)


def _volume(node: Node, index: int, volume: Volume) -> Device:
    serial = f"{node.spec.uuid}-{volume.identity}"
    return _device(volume.device, volume.size, serial=serial, model="Simulated volume", hctl=f"0:2:{index}:0")


def _device(name: str, size: int, **known: Any) -> Device:
    return {
        "name": name,
        "size": size,
        "model": "Simulated disk",
        "vendor": MANUFACTURER,
        "rotational": True,
        **dict.fromkeys(("serial", "hctl", "by_path", "tran", *hints.WWNS)),
        "logical_sectors": 512,
        "physical_sectors": 512,
        **known,
    }
