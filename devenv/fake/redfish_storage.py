"""The RAID controller, its drives and its volumes, as Redfish resources."""

from devenv.fake import disks, hardware_raid
from devenv.fake.config import MANUFACTURER
from devenv.fake.errors import BadRequestError
from devenv.fake.hardware_raid import RAID_TYPES
from devenv.fake.node import Node
from devenv.fake.redfish_actions import choice, typed
from devenv.fake.redfish_documents import HEALTHY, SYSTEMS, Json, collection, link, resource
from devenv.fake.state import Volume

CONTROLLER = "RAID"


def controllers(node: Node) -> Json:
    return collection(_path(node).rpartition("/")[0], "Storage", [CONTROLLER])


def controller(node: Node) -> Json:
    path = _path(node)
    card = {**link(f"{path}#/StorageControllers/0"), "MemberId": "0", "Name": "Simulated RAID controller"}
    return resource(
        path,
        "Storage",
        Status=HEALTHY,
        StorageControllers=[card | {"Status": HEALTHY, "SupportedRAIDTypes": list(RAID_TYPES)}],
        Drives=[link(_drive_path(node, disk.path)) for disk in node.spec.disks],
        Volumes=link(f"{path}/Volumes"),
    )


def drives(node: Node) -> list[Json]:
    return [
        resource(
            _drive_path(node, disk.path),
            "Drive",
            CapacityBytes=disk.size,
            MediaType="HDD",
            Protocol="SAS",
            Manufacturer=MANUFACTURER,
            SerialNumber=disks.serial_of(node, disk),
            Status=HEALTHY,
        )
        for disk in node.spec.disks
    ]


def volume_collection(node: Node) -> Json:
    return collection(f"{_path(node)}/Volumes", "Volume", (volume.identity for volume in node.state.volumes))


def volumes(node: Node) -> list[Json]:
    return [_volume(node, volume) for volume in node.state.volumes]


def create_volume(node: Node, body: Json) -> Json:
    level = RAID_TYPES[choice(body, "RAIDType", tuple(RAID_TYPES))]
    known = {_drive_path(node, disk.path): disk.path for disk in node.spec.disks}
    links = typed(typed(body, "Links", dict), "Drives", list)
    if not all(isinstance(drive, dict) for drive in links):
        raise BadRequestError("Drives must be a list of links")
    members = [known[choice(drive, "@odata.id", tuple(known))] for drive in links]
    name = typed(body, "Name", str) if "Name" in body else None
    size = typed(body, "CapacityBytes", int) if "CapacityBytes" in body else None
    return _volume(node, hardware_raid.create_volume(node, name, level, members, size))


def _volume(node: Node, volume: Volume) -> Json:
    return resource(
        f"{_path(node)}/Volumes/{volume.identity}",
        "Volume",
        Name=volume.name,
        CapacityBytes=volume.size,
        RAIDType=next(name for name, level in RAID_TYPES.items() if level == volume.level),
        Status=HEALTHY,
        Links={"Drives": [link(_drive_path(node, member)) for member in volume.members]},
    )


def _path(node: Node) -> str:
    return f"{SYSTEMS}/{node.spec.uuid}/Storage/{CONTROLLER}"


def _drive_path(node: Node, device: str) -> str:
    return f"{_path(node)}/Drives/{device.removeprefix('/dev/')}"
