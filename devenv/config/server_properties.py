"""What NODES_FILE says of a server's hardware, at the top of its entry or among Ironic's `properties`."""

from typing import Any

from devenv.config import root_hints, units
from devenv.config.hardware import BootMode
from devenv.config.server_keys import Keys, as_object, as_truth

BOOT_MODES: dict[str, BootMode] = {"legacy": "legacy", "bios": "legacy", "uefi": "UEFI"}
BOOT_MODES["uefisecureboot"] = "UEFISecureBoot"


def properties_of(node: Keys) -> Keys:
    properties = as_object(node.take("properties") or Keys([]), "properties")
    if str(properties.take("cpu_arch")).strip().lower() not in ("x86_64", "amd64"):
        properties.ignore("cpu_arch", because="the lab boots only x86_64 servers")
    properties.ignore("cpus", "memory_mb", because="inspection finds that out")
    return properties


def boot_mode(node: Keys, properties: Keys) -> BootMode | None:
    capabilities = _capabilities(properties)
    places = {"boot_mode": node, "properties.boot_mode": properties, "properties.capabilities": capabilities}
    modes: dict[str, BootMode] = {}
    for place, keys in places.items():
        if word := str(keys.take("boot_mode") or "").strip().lower():
            if word not in BOOT_MODES:
                raise ValueError(f"{place} is {word!r}; allowed: legacy, UEFI or UEFISecureBoot")
            modes[place] = BOOT_MODES[word]
    if as_truth(capabilities.take("secure_boot") or False):
        modes = {place: mode for place, mode in modes.items() if mode != "UEFI"}
        modes["secure_boot"] = "UEFISecureBoot"
    if len(set(modes.values())) > 1:
        raise ValueError(f"{' and '.join(modes)} disagree about the boot mode")
    return next(iter(modes.values()), None)


def _capabilities(properties: Keys) -> Keys:
    """Ironic writes them as `boot_mode:uefi,secure_boot:true`, or as an object."""
    found = properties.take("capabilities")
    if isinstance(found, str):
        pairs = (item.partition(":") for item in found.split(",") if item.strip())
        found = properties.values["capabilities"] = Keys([(key.strip(), value) for key, _, value in pairs])
    return as_object(found or Keys([]), "properties.capabilities")


def root_device_hints(node: Keys, properties: Keys) -> dict[str, Any]:
    if own := node.take("root_device_hints"):
        properties.ignore("root_device", because="root_device_hints is set too")
        return root_hints.normalized(as_object(own, "root_device_hints").take_all())
    ironics = as_object(properties.take("root_device") or Keys([]), "properties.root_device")
    return root_hints.normalized(ironics.take_all())


def disk_gib(properties: Keys) -> int | None:
    try:
        size = int(units.plain(str(properties.take("local_gb")).strip(), units.BYTES, units.GIB))
    except ValueError:
        size = 0
    if size < 1:
        properties.ignore("local_gb", because="it is not a size in whole GiB")
    return size if size > 0 else None
