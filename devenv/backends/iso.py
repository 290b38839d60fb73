"""ISO 9660 images, and the firmware that their El Torito catalog can boot."""

from pathlib import Path
from typing import IO

SECTOR = 2048
PRIMARY_DESCRIPTOR, BOOT_RECORD = 16, 17
ENTRY = 32
# What an entry of the catalog starts with.
HEADERS, BOOTABLE = (0x01, 0x90, 0x91), 0x88
PC, EFI = 0x00, 0xEF


def is_iso(image: Path) -> bool:
    """A hybrid, which has a partition table too, counts."""
    with image.open("rb") as file:
        return _sector(file, PRIMARY_DESCRIPTOR).startswith(b"\x01CD001")


def firmware_of(image: Path) -> set[str]:
    """Those of BIOS and UEFI for which the ISO has a boot image."""
    found, platform = set(), PC
    with image.open("rb") as file:
        record = _sector(file, BOOT_RECORD)
        if not record.startswith(b"\x00CD001\x01EL TORITO"):
            return set()
        catalog = _sector(file, int.from_bytes(record[71:75], "little"))
        for entry in (catalog[start : start + ENTRY] for start in range(0, SECTOR, ENTRY)):
            if entry[0] in HEADERS:
                platform = entry[1]
            elif entry[0] == BOOTABLE:
                # UEFI firmware also tries a FAT file system that is listed for another platform.
                if platform == EFI or _is_fat(_sector(file, int.from_bytes(entry[8:12], "little"))):
                    found.add("UEFI")
                if platform == PC:
                    found.add("BIOS")
    return found


def _is_fat(boot_sector: bytes) -> bool:
    return b"FAT" in (boot_sector[54:57], boot_sector[82:85])


def _sector(file: IO[bytes], number: int) -> bytes:
    file.seek(number * SECTOR)
    return file.read(SECTOR).ljust(SECTOR, b"\0")
