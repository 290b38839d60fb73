"""A node's RAID controller, which has all of the node's disks and applies each change at once."""

from itertools import count
from string import ascii_lowercase

from devenv.fake import disks
from devenv.fake.errors import BadRequestError
from devenv.fake.node import Node
from devenv.fake.raid_levels import FEWEST_MEMBERS, data_members
from devenv.fake.state import Volume

# Redfish's names of the levels, and Ironic's.
RAID_TYPES = {f"RAID{level.replace('+', '')}": level for level in FEWEST_MEMBERS}


def create_volume(node: Node, name: str | None, level: str, members: list[str], size: int | None) -> Volume:
    """Without a size, the volume takes all the room that its drives have left."""
    number, fewest = len(members), FEWEST_MEMBERS[level]
    if len(set(members)) < max(number, fewest) or (level == "1" and number > 2) or (level == "1+0" and number % 2):
        raise BadRequestError(f"RAID level {level} cannot be built on these {number} drives")
    room = int(min(_free_bytes(node, member) for member in members) * data_members(level, number))
    size = room if size is None else size
    if not 0 < size <= room:
        raise BadRequestError(f"the drives have room for a volume of {room} bytes")
    volumes = node.state.volumes
    disks.wipe(node, set(members) - disks.members_of(volumes))
    device = _device_name(node, members[0])
    volume = Volume(device=device, name=name or device.removeprefix("/dev/"), level=level, size=size, members=members)
    volumes.append(volume)
    return volume


def delete_volume(node: Node, volume: Volume) -> None:
    disks.wipe(node, [volume.device])
    node.state.volumes.remove(volume)


def _free_bytes(node: Node, drive: str) -> float:
    (capacity,) = (disk.size for disk in node.spec.disks if disk.path == drive)
    volumes = (volume for volume in node.state.volumes if drive in volume.members)
    return capacity - sum(volume.size / data_members(volume.level, len(volume.members)) for volume in volumes)


def _device_name(node: Node, first_member: str) -> str:
    """A volume takes the place of its first drive if it can, so that the node's root device hint still holds."""
    taken = {volume.device for volume in node.state.volumes}
    if first_member not in taken:
        return first_member
    taken |= {disk.path for disk in node.spec.disks}
    names = (f"/dev/sd{'a' * rounds}{letter}" for rounds in count() for letter in ascii_lowercase)
    return next(name for name in names if name not in taken)
