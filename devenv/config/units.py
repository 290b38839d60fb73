"""Sizes and durations, with or without a unit."""

import re
from collections.abc import Mapping
from fractions import Fraction

MIB, GIB = 2**20, 2**30
# As with qemu-img and libvirt's `G`, every spelling is a power of 1024.
BYTES = {
    letter + ending: 1024**power for power, letter in enumerate("kmgt", start=1) for ending in ("", "b", "i", "ib")
}
SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600}


def count(text: str, units: Mapping[str, int], of: int) -> int:
    """How many times `of` the text says, which ends in one of `units`. Raises ValueError, and never rounds."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,12})?) ?([a-z]+)", text.lower())
    if not match or match[2] not in units or (number := Fraction(match[1]) * units[match[2]] / of).denominator != 1:
        raise ValueError(text)
    return int(number)


def plain(text: str, units: Mapping[str, int], of: int) -> str:
    """The text as a number without a unit. A text that has no unit counts in `of` already."""
    return str(count(text, units, of)) if text[-1:].isalpha() else text
