"""Root device hints, which a BareMetalHost and Ironic spell differently."""

from typing import Any

# By the BareMetalHost's name: Ironic's, the comparison that the operator asks of Ironic, and the type.
HINTS: dict[str, tuple[str, str, type]] = {
    "deviceName": ("name", "s== ", str),
    "hctl": ("hctl", "s== ", str),
    "model": ("model", "<in> ", str),
    "vendor": ("vendor", "<in> ", str),
    "serialNumber": ("serial", "s== ", str),
    "minSizeGigabytes": ("size", ">= ", int),
    "wwn": ("wwn", "s== ", str),
    "wwnWithExtension": ("wwn_with_extension", "s== ", str),
    "wwnVendorExtension": ("wwn_vendor_extension", "s== ", str),
    "rotational": ("rotational", "", bool),
}
BY_PATH = "/dev/disk/by-path/"
# Ironic's `size` is left out, since there it means that exact size.
_FROM_IRONIC = {theirs: ours for ours, (theirs, _, _) in HINTS.items() if theirs != "size"} | {"by_path": "deviceName"}


def normalized(hints: dict[str, Any]) -> dict[str, Any]:
    """The hints in the BareMetalHost's spelling. Raises ValueError."""
    result = {}
    for key, value in hints.items():
        if (name := _FROM_IRONIC.get(key, key)) not in HINTS:
            raise ValueError(f"there is no root device hint {key!r}; allowed: {', '.join(HINTS)}")
        wanted = HINTS[name][2]
        result[name] = int(value) if wanted is int and str(value).isdecimal() else value
        if type(result[name]) is not wanted:
            kind = {str: "text", int: "a whole number", bool: "true or false"}[wanted]
            raise ValueError(f"the root device hint {key} is {value!r}; allowed: {kind}")
    return result


def for_ironic(hints: dict[str, Any]) -> dict[str, Any]:
    result = {}
    for name, value in hints.items():
        key, comparison, _ = HINTS[name]
        is_path = name == "deviceName" and value.startswith(BY_PATH)
        result["by_path" if is_path else key] = f"{comparison}{value}" if comparison else value
    return result
