"""The nodes' disks. The ledger says what each was made as, since a guest may have changed what is on it."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from devenv.backends import commands
from devenv.backends.hypervisor import Hypervisor
from devenv.backends.templates import render
from devenv.components.nodes.libvirt_objects import POOL
from devenv.core import facts
from devenv.engine import Change, Ledger, Record, Together, Work
from devenv.model.lab import LabSpec
from devenv.model.nodes import Disk

PARTITION_TABLE_SIGNATURE = b"\x55\xaa"


def _recipe(disk: Disk) -> str:
    return f"{disk.size_bytes // 2**20} MiB {disk.filesystem or 'unformatted'}"


def holds_a_system(path: Path) -> bool:
    """Deploying writes a partition table, and cleaning wipes it. A disk that cannot be read may hold anything."""
    if not path.exists():
        return False
    with tempfile.TemporaryDirectory() as folder:
        sector = Path(folder, "sector")
        disk_format = "qcow2" if path.suffix == ".qcow2" else "raw"
        try:
            commands.run(["qemu-img", "dd", "-U", "-f", disk_format, "bs=512", "count=1", f"if={path}", f"of={sector}"])
        except commands.CommandError:
            return True
        return sector.read_bytes()[510:512] == PARTITION_TABLE_SIGNATURE


class Disks:
    def __init__(self, lab: LabSpec, ledger: Ledger) -> None:
        self._ledger = ledger
        self._folder = lab.layout.pool
        self._wanted = {disk.volume: disk for node in lab.nodes for disk in node.disks}
        self._domains = {node.domain for node in lab.nodes}

    def destructive_changes(self) -> Iterator[str]:
        """Lowering NUM_NODES asks for those nodes to go, so only a system on one of them counts as a loss."""
        for volume, made_as in self._outdated().items():
            if volume in self._wanted:
                yield f"{volume} would be made anew: {made_as} becomes {_recipe(self._wanted[volume])}"
            elif volume.partition("_vd")[0] in self._domains:
                yield f"{volume} ({made_as}) would be deleted"
            elif volume.endswith(".qcow2") and holds_a_system(self._folder / volume):
                yield f"{volume} holds a deployed system, and would be deleted"

    def work(self, libvirt: Hypervisor) -> Work:
        outdated = self._outdated()
        for volume in outdated:
            yield Change("remove", f"disk {volume}", (self._folder / volume).unlink)
        recipes = {volume: _recipe(disk) for volume, disk in self._wanted.items()}
        yield Record(self._ledger.set, facts.DISKS, recipes)
        missing = [one for name, one in self._wanted.items() if name in outdated or not (self._folder / name).exists()]
        if missing or outdated:
            yield Record(libvirt.refresh_pool, POOL)
        for disk in missing:
            if not disk.filesystem:
                yield Change("create", f"disk {disk.volume}", partial(self._create, libvirt, disk))
        if formatted := [disk for disk in missing if disk.filesystem]:
            yield Together(Change("create", f"disk {disk.volume}", partial(self._format, disk)) for disk in formatted)
            yield Record(libvirt.refresh_pool, POOL)

    def is_replaced(self, disks: tuple[Disk, ...]) -> bool:
        outdated = self._outdated()
        return any(disk.volume in outdated for disk in disks)

    def _outdated(self) -> dict[str, str]:
        return {
            volume: made_as
            for volume, made_as in self._ledger.get(facts.DISKS).items()
            if (volume not in self._wanted or _recipe(self._wanted[volume]) != made_as)
            and (self._folder / volume).exists()
        }

    def _create(self, libvirt: Hypervisor, disk: Disk) -> None:
        libvirt.create_volume(POOL, render("libvirt/volume.xml", disk=disk, uid=os.getuid(), gid=os.getgid()))

    def _format(self, disk: Disk) -> None:
        """Under another name first, so that a half-formatted disk is never taken for the real one."""
        part = self._folder / f".{disk.volume}.part"
        with part.open("wb") as file:
            file.truncate(disk.size_bytes)
        commands.run([f"mkfs.{disk.filesystem}", "-q", part])
        part.replace(self._folder / disk.volume)
