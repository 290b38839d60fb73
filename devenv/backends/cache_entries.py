"""What devenv has put in a cache, and the removal of one such entry. Whatever else is there is not ours."""

import contextlib
import fcntl
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from devenv.backends.cache import COMPLETE, lock_file
from devenv.backends.files import remove

KEY = "[0-9a-f]{16}"
# The folders of the cache, and the names that devenv gives to the entries in each.
SECTIONS = {
    "boot-images": rf"(agent|debian|disk|loaders|node)-{KEY}",
    "builds": rf"[\w-]+-{KEY}",
    "clones": rf"{KEY}-[0-9a-f]+",
    "image-roots": KEY,
    "images": rf"(node-image|upstream-agent|local-agent)-{KEY}",
    "ipxe": KEY,
    "ironic": KEY,
    "libvirt-python": KEY,
    "manifests": rf"[\w-]+-{KEY}(-parsed)?",
    "tools": rf"[\w.+-]+-{KEY}",
}
BUILD_FILES = {"revision", "ironic-provisioner.so"}


@dataclass(frozen=True)
class Entry:
    cache: Path
    name: str  # Its section, a slash, and its folder.

    @property
    def path(self) -> Path:
        return self.cache / self.name

    @property
    def section(self) -> str:
        return self.path.parent.name

    @property
    def parts(self) -> list[Path]:
        """Its folder, and what an unfinished download for it has left."""
        stem = self.path.name.rpartition("-")[0] if self.section == "tools" else self.path.name
        pattern = rf"{re.escape(stem)}(\.conda|\.tar\.bz2)?(\.part|\.part\.version|\.checksum)?"
        return [self.path, *(file for file in _children(self.cache / "downloads") if re.fullmatch(pattern, file.name))]

    @contextlib.contextmanager
    def locked(self) -> Iterator[bool]:
        """Yields False if a command is building or using it. Otherwise none can start to until the block ends."""
        with contextlib.ExitStack() as stack:
            try:
                # Even a dry run comes here, and must not make the file.
                for path in filter(Path.exists, (lock_file(self.path), self.path)):
                    stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, FileNotFoundError):
                yield False
            else:
                yield True

    def remove(self) -> None:
        """Only while `locked`. If this is cut short, what is left is rebuilt or pruned, and never used."""
        (self.path / COMPLETE).unlink(missing_ok=True)
        (self.path / "revision").unlink(missing_ok=True)
        for path in self.parts:
            try:
                remove(path)
            except PermissionError:
                _make_writable(path)
                remove(path)
        lock_file(self.path).unlink(missing_ok=True)


def entries(cache: Path) -> list[Entry]:
    found = []
    for section, pattern in SECTIONS.items():
        names = {path.name.removeprefix(".").removesuffix(".lock") for path in _children(cache / section)}
        found += [Entry(cache, f"{section}/{name}") for name in sorted(names) if re.fullmatch(pattern, name)]
    return list(filter(_is_ours, found))


def disk_usage(paths: list[Path], counted: set[tuple[int, int]]) -> int:
    """In bytes. A file with several names counts only where it is first met."""
    total = 0
    for top in paths:
        below = (f"{folder}/{name}" for folder, folders, files in os.walk(top) for name in folders + files)
        for path in str(top), *below:
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                if (identity := (status.st_dev, status.st_ino)) not in counted:
                    counted.add(identity)
                    total += status.st_blocks * 512
    return total


def _is_ours(entry: Entry) -> bool:
    path = entry.path
    if path.is_symlink() or path.is_file():
        return False
    if entry.section == "builds":
        return {file.name for file in _children(path)} <= {*BUILD_FILES, path.name.rpartition("-")[0]}
    return lock_file(path).is_file() or os.path.lexists(path / COMPLETE)


def _children(folder: Path) -> list[Path]:
    """A link leads to what may be another cache's, whose labs this one does not know."""
    return list(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else []


def _make_writable(top: Path) -> None:
    """Images and packages may hold read-only folders."""
    for parent, folders, _ in os.walk(top):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(stat.S_IRWXU)
