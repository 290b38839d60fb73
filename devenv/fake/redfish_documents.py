"""The Redfish resources, as they are read."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, get_args

from devenv.fake.bios import ATTRIBUTES, DEFAULTS
from devenv.fake.config import MANUFACTURER, MODEL, Nic
from devenv.fake.node import Node
from devenv.fake.state import BootTarget

Json = dict[str, Any]

ROOT = "/redfish/v1"
SYSTEMS = f"{ROOT}/Systems"
MANAGERS = f"{ROOT}/Managers"
CHASSIS = f"{ROOT}/Chassis"
SESSIONS = f"{ROOT}/SessionService/Sessions"
UPDATES = f"{ROOT}/UpdateService"
TASKS = f"{ROOT}/TaskService/Tasks"
REGISTRIES = f"{ROOT}/Registries"
BIOS_REGISTRY = "BiosAttributeRegistry.v1_0_0"
RESET_TYPES = ("On", "ForceOn", "ForceOff", "GracefulShutdown", "ForceRestart", "GracefulRestart", "Nmi")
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
        UpdateService=link(UPDATES),
        Registries=link(REGISTRIES),
        Links={"Sessions": link(SESSIONS)},
    )


def session_service() -> Json:
    return resource(f"{ROOT}/SessionService", "SessionService", ServiceEnabled=True, Sessions=link(SESSIONS))


def update_service() -> Json:
    action = {
        "target": f"{UPDATES}/Actions/UpdateService.SimpleUpdate",
        "TransferProtocol@Redfish.AllowableValues": ["HTTP", "HTTPS"],
    }
    return resource(UPDATES, "UpdateService", ServiceEnabled=True, Actions={"#UpdateService.SimpleUpdate": action})


def update_task(node: Node) -> Json:
    """A node has one task, which is its last firmware update."""
    error = node.state.update_error
    return resource(
        f"{TASKS}/{node.spec.uuid}",
        "Task",
        TaskState="Exception" if error else "Completed",
        TaskStatus="Critical" if error else "OK",
        Messages=[{"MessageId": "Update.1.0.TransferFailed", "Message": error}] if error else [],
    )


def bios_registry_file() -> Json:
    path = f"{REGISTRIES}/{BIOS_REGISTRY}"
    place = {"Language": "en", "Uri": f"{path}/Registry"}
    return resource(path, "MessageRegistryFile", Registry=BIOS_REGISTRY, Languages=["en"], Location=[place])


def bios_registry() -> Json:
    return resource(
        f"{REGISTRIES}/{BIOS_REGISTRY}/Registry",
        "AttributeRegistry",
        Id=BIOS_REGISTRY,
        Language="en",
        OwningEntity=MANUFACTURER,
        RegistryVersion="1.0.0",
        RegistryEntries={"Attributes": [attribute.registry_entry(name) for name, attribute in ATTRIBUTES.items()]},
    )


def system(node: Node) -> Json:
    path, spec, state = _path(node), node.spec, node.state
    parts = ("Bios", "SecureBoot", "EthernetInterfaces", "Processors", "Storage", "VirtualMedia")
    reset = {"target": f"{path}/Actions/ComputerSystem.Reset", "ResetType@Redfish.AllowableValues": RESET_TYPES}
    return resource(
        path,
        "ComputerSystem",
        Name=spec.name,
        UUID=spec.uuid,
        SerialNumber=spec.uuid,
        Manufacturer=MANUFACTURER,
        Model=MODEL,
        BiosVersion=state.bios_version,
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
        FirmwareVersion=node.state.bmc_version,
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
    attributes, actions = DEFAULTS | node.state.bios, _actions(path, "Bios.ResetBios")
    return resource(path, "Bios", AttributeRegistry=BIOS_REGISTRY, Attributes=attributes, Actions=actions, **pending)


def pending_bios(node: Node) -> Json:
    return resource(f"{_path(node)}/Bios/Settings", "Bios", Attributes=node.state.pending_bios)


def secure_boot(node: Node) -> Json:
    path, current = f"{_path(node)}/SecureBoot", "Enabled" if node.secure_boot else "Disabled"
    return resource(path, "SecureBoot", SecureBootEnable=node.secure_boot, SecureBootCurrentBoot=current)


def processors(node: Node) -> Json:
    return collection(f"{_path(node)}/Processors", "Processor", ["CPU"])


def processor(node: Node) -> Json:
    """It has no speed, because BMO 0.14 cannot read the number that Ironic would make of that."""
    return resource(
        f"{_path(node)}/Processors/CPU",
        "Processor",
        ProcessorType="CPU",
        InstructionSet="ARM-A64" if node.spec.architecture == "aarch64" else "x86-64",
        Model="Simulated CPU",
        TotalThreads=node.spec.vcpus,
        Status=HEALTHY,
    )


def interfaces(node: Node) -> Json:
    return collection(f"{_path(node)}/EthernetInterfaces", "EthernetInterface", (nic.name for nic in node.spec.nics))


def each_interface(node: Node) -> list[Json]:
    return [_interface(node, nic) for nic in node.spec.nics]


def _interface(node: Node, nic: Nic) -> Json:
    path = f"{_path(node)}/EthernetInterfaces/{nic.name}"
    return resource(path, "EthernetInterface", MACAddress=nic.mac, PermanentMACAddress=nic.mac, Status=HEALTHY)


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
