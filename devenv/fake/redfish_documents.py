"""The Redfish resources, as they are read."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, get_args

from devenv.fake.config import Nic
from devenv.fake.inventory import FIRMWARE_VERSION, MANUFACTURER, MODEL
from devenv.fake.node import Node
from devenv.fake.state import BootTarget

Json = dict[str, Any]

ROOT = "/redfish/v1"
SYSTEMS = f"{ROOT}/Systems"
MANAGERS = f"{ROOT}/Managers"
CHASSIS = f"{ROOT}/Chassis"
SESSIONS = f"{ROOT}/SessionService/Sessions"
RESET_TYPES = ("On", "ForceOn", "ForceOff", "GracefulShutdown", "ForceRestart", "GracefulRestart", "Nmi")
BIOS_DEFAULTS = {"ProcTurboMode": "Enabled", "ProcVirtualization": "Enabled"}
HEALTHY = {"State": "Enabled", "Health": "OK"}


def link(path: str) -> Json:
    return {"@odata.id": path}


def resource(path: str, kind: str, **fields: Any) -> Json:
    identity = path.rpartition("/")[2]
    return {**link(path), "@odata.type": f"#{kind}.v1_0_0.{kind}", "Id": identity, "Name": kind, **fields}


def collection(path: str, kind: str, identities: Iterable[object]) -> Json:
    members = [link(f"{path}/{identity}") for identity in identities]
    return {
        **link(path),
        "@odata.type": f"#{kind}Collection.{kind}Collection",
        "Name": f"{kind} collection",
        "Members": members,
        "Members@odata.count": len(members),
    }


def service_root() -> Json:
    return resource(
        ROOT,
        "ServiceRoot",
        RedfishVersion="1.15.0",
        Vendor=MANUFACTURER,
        Product=MODEL,
        Systems=link(SYSTEMS),
        Managers=link(MANAGERS),
        Chassis=link(CHASSIS),
        SessionService=link(f"{ROOT}/SessionService"),
        Links={"Sessions": link(SESSIONS)},
    )


def session_service() -> Json:
    return resource(f"{ROOT}/SessionService", "SessionService", ServiceEnabled=True, Sessions=link(SESSIONS))


def system(node: Node) -> Json:
    path, spec, state = _path(node), node.spec, node.state
    parts = ("Bios", "SecureBoot", "EthernetInterfaces", "Storage", "VirtualMedia")
    reset = {"target": f"{path}/Actions/ComputerSystem.Reset", "ResetType@Redfish.AllowableValues": RESET_TYPES}
    return resource(
        path,
        "ComputerSystem",
        Name=spec.name,
        UUID=spec.uuid,
        SerialNumber=spec.uuid,
        Manufacturer=MANUFACTURER,
        Model=MODEL,
        BiosVersion=FIRMWARE_VERSION,
        Status=HEALTHY,
        PowerState="On" if state.powered else "Off",
        ProcessorSummary={"Count": 1, "LogicalProcessorCount": spec.vcpus},
        MemorySummary={"TotalSystemMemoryGiB": spec.memory_mib / 1024},
        Boot={
            "BootSourceOverrideTarget": state.boot_target,
            "BootSourceOverrideTarget@Redfish.AllowableValues": get_args(BootTarget),
            "BootSourceOverrideEnabled": state.boot_override,
            "BootSourceOverrideMode": node.boot_mode,
            "HttpBootUri": state.http_boot_uri,
        },
        Links={"ManagedBy": [link(f"{MANAGERS}/{spec.uuid}")], "Chassis": [link(f"{CHASSIS}/{spec.uuid}")]},
        Actions={"#ComputerSystem.Reset": reset},
        **{part: link(f"{path}/{part}") for part in parts},
    )


def manager(node: Node) -> Json:
    return resource(
        f"{MANAGERS}/{node.spec.uuid}",
        "Manager",
        ManagerType="BMC",
        Model="Simulated BMC",
        FirmwareVersion=FIRMWARE_VERSION,
        DateTime=datetime.now(UTC).isoformat(timespec="seconds"),
        Status=HEALTHY,
        VirtualMedia=link(f"{_path(node)}/VirtualMedia"),
        Links={"ManagerForServers": [link(_path(node))]},
    )


def chassis(node: Node) -> Json:
    return resource(f"{CHASSIS}/{node.spec.uuid}", "Chassis", ChassisType="RackMount", Status=HEALTHY)


def bios(node: Node) -> Json:
    path = f"{_path(node)}/Bios"
    pending = {"@Redfish.Settings": {"SettingsObject": link(f"{path}/Settings")}}
    attributes = BIOS_DEFAULTS | node.state.bios
    return resource(path, "Bios", Attributes=attributes, Actions=_actions(path, "Bios.ResetBios"), **pending)


def pending_bios(node: Node) -> Json:
    return resource(f"{_path(node)}/Bios/Settings", "Bios", Attributes=node.state.pending_bios)


def secure_boot(node: Node) -> Json:
    path, current = f"{_path(node)}/SecureBoot", "Enabled" if node.secure_boot else "Disabled"
    return resource(path, "SecureBoot", SecureBootEnable=node.secure_boot, SecureBootCurrentBoot=current)


def interfaces(node: Node) -> Json:
    return collection(f"{_path(node)}/EthernetInterfaces", "EthernetInterface", (nic.name for nic in node.spec.nics))


def interface(node: Node, nic: Nic) -> Json:
    path = f"{_path(node)}/EthernetInterfaces/{nic.name}"
    return resource(path, "EthernetInterface", MACAddress=nic.mac, PermanentMACAddress=nic.mac, Status=HEALTHY)


def storage(node: Node) -> Json:
    """An empty collection: without a RAID controller, Ironic finds no volumes to delete."""
    return collection(f"{_path(node)}/Storage", "Storage", ())


def drives(node: Node) -> Json:
    return collection(f"{_path(node)}/VirtualMedia", "VirtualMedia", ["Cd"])


def cd_drive(node: Node) -> Json:
    path = f"{_path(node)}/VirtualMedia/Cd"
    return resource(
        path,
        "VirtualMedia",
        MediaTypes=["CD", "DVD"],
        Image=node.state.media,
        Inserted=node.state.media is not None,
        WriteProtected=True,
        Actions=_actions(path, "VirtualMedia.InsertMedia", "VirtualMedia.EjectMedia"),
    )


def _path(node: Node) -> str:
    return f"{SYSTEMS}/{node.spec.uuid}"


def _actions(path: str, *names: str) -> Json:
    return {f"#{name}": {"target": f"{path}/Actions/{name}"} for name in names}
