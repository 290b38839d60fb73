"""Ironic's device hints, which pick the root disk, the members of an array and the disks that cleaning skips."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from devenv.fake.config import GIB
from devenv.fake.errors import CommandError

Device = dict[str, Any]  # A disk as the inventory lists it.

TEXTS = ("name", "model", "vendor", "serial", "hctl", "by_path", "tran")
WWNS = ("wwn", "wwn_with_extension", "wwn_vendor_extension")
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.ge,
}
# An operator needs no space after it, so each comes before those that it begins with.
OPERATORS = ("<or>", "<in>", *COMPARISONS, *(f"s{sign}" for sign in COMPARISONS if sign != "="))
YES, NO = ("1", "t", "true", "on", "y", "yes"), ("0", "f", "false", "off", "n", "no")


def matching(devices: Iterable[Device], hints: Mapping[str, Any]) -> list[Device]:
    """The devices that satisfy every hint."""
    try:
        if unknown := hints.keys() - {*TEXTS, *WWNS, "size", "rotational"}:
            raise ValueError(f"there is no hint {min(unknown)}")
        return [device for device in devices if all(_satisfies(device, *hint) for hint in hints.items())]
    except ValueError as error:
        raise CommandError(f"the device hints {hints} failed to validate: {error}") from error


def _satisfies(device: Device, name: str, hint: object) -> bool:
    expression, found = str(hint).strip().lower(), device.get(name)
    if name == "rotational":
        if expression not in (*YES, *NO):
            raise ValueError("rotational is neither true nor false")
        return found == (expression in YES)
    sign = next((sign for sign in OPERATORS if expression.startswith(sign)), "")
    wanted = [part.strip() for part in expression.split(sign) if part.strip()] if sign else [expression]
    if not any(wanted):
        raise ValueError(f"{name} has no value")
    if name == "size":
        return any(_compares(device["size"] / GIB, sign, int(value)) for value in wanted)
    if sign in COMPARISONS:
        raise ValueError(f"{name} is not a number")
    texts = [text.lower() for text in (found if isinstance(found, list) else [found]) if text]
    return any(_compares(text, sign, value) for text in texts for value in wanted)


def _compares(found: Any, sign: str, wanted: Any) -> bool:
    if sign == "<in>":
        return str(wanted) in str(found)
    return COMPARISONS[sign.removeprefix("s") if sign not in ("", "<or>") else "=="](found, wanted)
