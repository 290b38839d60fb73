"""The arrays that an agent builds with mdadm, under the real agent's rules."""

from collections.abc import Iterator
from typing import Any

from devenv.fake import disks
from devenv.fake.config import GIB, MIB
from devenv.fake.errors import CommandError
from devenv.fake.node import Node
from devenv.fake.raid_levels import FEWEST_MEMBERS, data_members
from devenv.fake.state import AgentState, Volume

Json = dict[str, Any]

# The start of each member is kept free for the boot loader.
FIRST_PARTITION = {"UEFI": 551 * MIB, "Legacy": MIB}


def create(node: Node, agent: AgentState, record: Json, config: Json) -> Json:
    """Build the arrays of a RAID configuration, and return it. One with no array in it is left to the controller."""
    wanted = config.get("logical_disks") or []
    if not any(one.get("controller") == "software" for one in wanted):
        return {}
    devices = {device["name"]: device["size"] for device in disks.block_devices(node)}
    if problems := list(_problems(wanted, len(devices))):
        raise CommandError(f"Could not validate Software RAID config: {'; '.join(problems)}")
    kept = {array.name for array in disks.spared_arrays(node, record)}
    planned = [(one, _members(node, one)) for one in wanted if one.get("volume_name") not in kept]
    used = {disks.image_device(node), *disks.members_of(node.state.arrays)}
    if not kept and (taken := sorted({name for _, members in planned for name in members if name in used})):
        raise CommandError(f"Partitions detected on devices {', '.join(taken)}")

    ends: dict[str, int] = {}
    arrays = list(node.state.arrays)
    for one, members in sorted(planned, key=lambda plan: plan[0]["size_gb"] == "MAX"):
        device, level = f"/dev/md{len(arrays)}", one["raid_level"]
        share = min(_partition(node, name, devices[name], one["size_gb"], ends) for name in members)
        if len(members) < {"5": 2, "6": 4, "1+0": 2}.get(level, 1):
            raise CommandError(f"Failed to create md device {device}: too few members for RAID level {level}")
        name, size = one.get("volume_name") or device.removeprefix("/dev/"), share * data_members(level, len(members))
        arrays.append(Volume(device=device, name=name, level=level, size=int(size), members=members))
        if one.get("is_root_volume") is not None:
            agent.root_arrays[device] = one["is_root_volume"]
    node.state.arrays = arrays
    return config


def delete(node: Node, record: Json) -> None:
    spared = disks.spared_arrays(node, record)
    disks.wipe(node, [array.device for array in node.state.arrays if array not in spared])
    node.state.arrays = spared


def _problems(wanted: list[Json], devices: int) -> Iterator[str]:
    levels = [one["raid_level"] for one in wanted]
    names = [one["volume_name"] for one in wanted if "volume_name" in one]
    rules = {
        "it takes one or two logical disks": len(wanted) <= 2,
        "all logical disks need 'controller'='software'": all(one.get("controller") == "software" for one in wanted),
        "it requires RAID-1 for the first logical disk": levels[0] == "1",
        "Duplicate software RAID device name": len(names) == len(set(names)),
        "only one logical disk can have is_root_volume": sum(bool(one.get("is_root_volume")) for one in wanted) <= 1,
        "only one RAID device can have the size 'MAX'": sum(one["size_gb"] == "MAX" for one in wanted) <= 1,
        "physical_disks must be a list of at least 2 device hints": all(map(_names_members_well, wanted)),
    }
    yield from (rule for rule, holds in rules.items() if not holds)
    for level in levels[1:2]:
        if level not in FEWEST_MEMBERS:
            yield f"it does not support RAID level {level}"
        elif level in ("5", "6") and devices < FEWEST_MEMBERS[level]:
            yield f"it is not possible for RAID level {level} with only {devices} block devices"


def _names_members_well(logical_disk: Json) -> bool:
    given = logical_disk.get("physical_disks")
    return given is None or (len(given) >= 2 and all(isinstance(hint, dict) for hint in given))


def _members(node: Node, logical_disk: Json) -> list[str]:
    devices, members = disks.block_devices(node), list[str]()
    for hint in logical_disk.get("physical_disks") or ():
        found = [device["name"] for device in disks.matching(node, devices, hint)]
        if not (free := [name for name in found if name not in members]):
            raise CommandError(f"No candidates {'left ' if found else ''}for physical disk {hint}")
        members.append(free[0])
    return members or [device["name"] for device in devices]


def _partition(node: Node, device: str, capacity: int, size_gb: int | str, ends: dict[str, int]) -> int:
    """Take the next partition of a member, and return its size. The first one ends at `size_gb`."""
    start = ends.get(device, FIRST_PARTITION[node.boot_mode])
    end = capacity if size_gb == "MAX" else ends.get(device, 0) + int(size_gb) * GIB
    if not start < end <= capacity:
        raise CommandError(f"Failed to create partitions on {device}: the disk is too small")
    ends[device] = end
    return end - start
