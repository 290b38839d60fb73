"""Root disks, copy-on-write. Saving turns a disk into a layer that never changes, under a new, empty disk."""

import hashlib
import uuid
from collections.abc import Container, Mapping
from pathlib import Path
from typing import IO

from devenv.backends import qcow2
from devenv.backends.files import PRIVATE, remove
from devenv.backends.snapshots.chunks import ZEROS
from devenv.engine import scope
from devenv.engine.atomic import draft_of
from devenv.engine.modes import make_folder

# Each layer slows reading a little, and libvirt refuses a chain of 200.
MOST_LAYERS = 24


class Layers:
    """The folder is a sibling of the disks' folder, so that one relative name leads to a layer from both."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def freeze(self, disk: Path) -> str:
        """The name of the new layer. The disk must not be in use, and has the same content at every moment."""
        if self._can_share(disk):
            (self.folder / (layer := self._new_name())).hardlink_to(disk)
        else:
            layer = self.copy(disk)
        try:
            self.put_under(draft := draft_of(disk), layer)
            draft.replace(disk)
        finally:
            remove(draft)
        return layer

    def copy(self, disk: Path) -> str:
        """The name of a new layer that holds all that the disk does."""
        qcow2.flatten(disk, self.folder / (layer := self._new_name()))
        return layer

    def put_under(self, disk: Path, layer: str) -> None:
        """Make an empty disk on top of the layer."""
        qcow2.create_overlay(disk, self._backing_name(layer), like=self.folder / layer)

    def chain(self, layer: str) -> list[str]:
        return [layer, *(path.name for path in qcow2.backing_files(self.folder / layer))]

    def digest(self, layer: str) -> str:
        with (self.folder / layer).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def check(self, layer: str, source: IO[bytes], digests: Mapping[str, str], copy: IO[bytes] | None = None) -> None:
        """Read a layer to its end. Raises ValueError if it is altered, or rests on anything but one of `digests`."""
        digest, content = hashlib.sha256(), source.read(len(ZEROS))
        if qcow2.backing_name(content) not in ("", *map(self._backing_name, digests)):
            raise ValueError(f"the disk layer {layer} refers to a file outside the snapshot")
        while content:
            scope.checkpoint()
            digest.update(content)
            if copy:
                copy.write(content)
            content = source.read(len(ZEROS))
        if digest.hexdigest() != digests[layer]:
            raise ValueError(f"the disk layer {layer} does not match its checksum")

    def add(self, layer: str, source: IO[bytes], digests: Mapping[str, str]) -> None:
        make_folder(self.folder, PRIVATE)
        with (draft := draft_of(self.folder / layer)).open("wb") as copy:
            self.check(layer, source, digests, copy)
        draft.replace(self.folder / layer)

    def remove_all_but(self, kept: Container[str]) -> None:
        for path in self.folder.glob(f"*{'[0-9a-f]' * 32}.qcow2*"):
            if path.name not in kept:
                path.unlink()

    def _new_name(self) -> str:
        make_folder(self.folder, PRIVATE)
        return f"{uuid.uuid4().hex}.qcow2"

    def _can_share(self, disk: Path) -> bool:
        """Not if the user has put it on an image of their own."""
        try:
            below = list(qcow2.backing_files(disk))
        except ValueError:
            return False
        is_ours = all(path.parent == self.folder.resolve() for path in below) and not disk.is_symlink()
        return is_ours and len(below) < MOST_LAYERS

    def _backing_name(self, layer: str) -> str:
        return f"../{self.folder.name}/{layer}"
