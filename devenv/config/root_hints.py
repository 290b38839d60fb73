"""Root device hints, which a BareMetalHost and Ironic spell differently."""

import contextlib
import re
from typing import Any

from devenv.config import units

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
        is_least_size = key == "size" and str(value).strip().startswith(">=")
        if (name := "minSizeGigabytes" if is_least_size else _FROM_IRONIC.get(key, key)) not in HINTS:
            raise ValueError(f"there is no root device hint {key!r}; allowed: {', '.join(HINTS)}")
        if name in result:
            raise ValueError(f"two root device hints give {name}")
        wanted = HINTS[name][2]
        result[name] = _value(name, value) if isinstance(value, str) else value
        if type(result[name]) is not wanted:
            kind = {str: "text", int: "a whole number", bool: "true or false"}[wanted]
            raise ValueError(f"the root device hint {key} is {value!r}; allowed: {kind}")
    return result


def _value(name: str, text: str) -> object:
    """Without the comparison that Ironic's spelling may have. A BareMetalHost has only one for each hint."""
    _, comparison, wanted = HINTS[name]
    bare = re.sub(rf"^\s*{re.escape(comparison.strip())}\s*", "", text) if comparison else text
    if re.match(r"s?[=!<>]=|s?[<>] |<[a-z-]+>", bare):
        raise ValueError(f"the root device hint {name} is {text!r}; a BareMetalHost cannot make that comparison")
    with contextlib.suppress(ValueError):
        if wanted is int:
            return int(units.plain(bare, units.BYTES, units.GIB))
    return {"true": True, "false": False}.get(bare.lower(), bare) if wanted is bool else bare


def for_ironic(hints: dict[str, Any]) -> dict[str, Any]:
    result = {}
    for name, value in hints.items():
        key, comparison, _ = HINTS[name]
        is_path = name == "deviceName" and value.startswith(BY_PATH)
        result["by_path" if is_path else key] = f"{comparison}{value}" if comparison else value
    return result
