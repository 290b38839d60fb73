"""Chains of qcow2 files. The headers are read here, since a lab without VMs has no qemu-img."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

from devenv.backends import commands

# The magic, the version, the place and length of the backing file's name, the disk's size, and the features.
HEADER = struct.Struct(">4sIQI4xQ40xQ")
MAGIC, HAS_DATA_FILE = b"QFI\xfb", 1 << 2


def backing_name(start: bytes) -> str:
    """From a file's first cluster. Raises ValueError unless the file is a qcow2 image that holds its own data."""
    if len(start) < HEADER.size or not start.startswith(MAGIC):
        raise ValueError("it is not a qcow2 image")
    _, version, place, length, _, features = HEADER.unpack_from(start)
    if (version > 2 and features & HAS_DATA_FILE) or place + length > len(start):
        raise ValueError("it keeps its data elsewhere")
    return os.fsdecode(start[place : place + length]) if place else ""


def backing_files(disk: Path) -> Iterator[Path]:
    """From the nearest to the farthest. Raises OSError or ValueError at one that cannot be read."""
    seen = set()
    while disk not in seen and (name := backing_name(_start_of(disk))):
        seen.add(disk)
        yield (disk := (disk.parent / name).resolve())


def create_overlay(path: Path, backing: str, like: Path) -> None:
    """An empty disk with the size of `like`. `backing` is seen from where the disk will be, and is not opened."""
    size = HEADER.unpack_from(_start_of(like))[4]
    commands.run(["qemu-img", "create", "-q", "-f", "qcow2", "-u", "-F", "qcow2", "-b", backing, path, str(size)])


def flatten(disk: Path, copy: Path) -> None:
    commands.run(["qemu-img", "convert", "--force-share", "-f", "qcow2", "-O", "qcow2", disk, copy], timeout=3600)


def _start_of(disk: Path) -> bytes:
    with disk.open("rb") as file:
        return file.read(2**16)
