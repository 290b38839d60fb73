"""The BIOS attributes of a node: those that sushy-tools gives a VM, and a few more."""

from dataclasses import dataclass
from typing import Any

from devenv.fake.errors import BadRequestError
from devenv.fake.state import BiosValue

SWITCH = ("Enabled", "Disabled")


@dataclass(frozen=True)
class Attribute:
    type: str
    default: BiosValue
    values: tuple[str, ...] = ()
    bounds: tuple[int, int] | None = None  # Of an integer, or of a string's length.
    read_only: bool = False
    is_unique: bool = False

    def takes(self, value: object) -> bool:
        if type(value) is not type(self.default) or (self.values and value not in self.values):
            return False
        measure: Any = len(value) if isinstance(value, str) else value
        return not self.bounds or self.bounds[0] <= measure <= self.bounds[1]

    def registry_entry(self, name: str) -> dict[str, Any]:
        entry = {"AttributeName": name, "Type": self.type, "ReadOnly": self.read_only}
        if self.values:
            return entry | {"Value": [{"ValueName": value} for value in self.values]}
        limits = ("LowerBound", "UpperBound") if self.type == "Integer" else ("MinLength", "MaxLength")
        return entry | {"IsSystemUniqueProperty": self.is_unique} | dict(zip(limits, self.bounds or (), strict=False))


ATTRIBUTES = {
    "BootMode": Attribute("Enumeration", "Uefi", ("Bios", "Uefi")),
    "BootRetryCount": Attribute("Integer", 3, bounds=(0, 10)),
    "EmbeddedSata": Attribute("Enumeration", "Raid", ("Ata", "Ahci", "Raid", "Off")),
    "L2Cache": Attribute("String", "10x256 KB", bounds=(0, 16)),
    "NicBoot1": Attribute("Enumeration", "NetworkBoot", ("NetworkBoot", "Disabled")),
    "NumCores": Attribute("Integer", 10, bounds=(10, 20), read_only=True),
    "ProcTurboMode": Attribute("Enumeration", "Enabled", SWITCH),
    "ProcVirtualization": Attribute("Enumeration", "Enabled", SWITCH),
    "QuietBoot": Attribute("Boolean", default=True),
    "SecureBootStatus": Attribute("Enumeration", "Enabled", SWITCH, read_only=True),
    "SerialNumber": Attribute("String", "QPX12345", bounds=(0, 16), is_unique=True),
    "SysPassword": Attribute("Password", ""),
}
DEFAULTS = {name: attribute.default for name, attribute in ATTRIBUTES.items()}


def check(name: str, value: object) -> None:
    if name not in ATTRIBUTES:
        raise BadRequestError(f"there is no BIOS attribute {name}")
    if ATTRIBUTES[name].read_only:
        raise BadRequestError(f"the BIOS attribute {name} is read-only")
    if not ATTRIBUTES[name].takes(value):
        raise BadRequestError(f"the BIOS attribute {name} does not take that value")
