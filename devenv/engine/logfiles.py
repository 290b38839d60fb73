"""Log files of bounded size. Their writers keep them open for appending, so a full one is copied and then emptied.

The copy of `NAME` is `NAME.old`. Readers and the rotation share a lock, so a reader sees each line once.
"""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

LIMIT_BYTES = 10 * 2**20
BLOCK_BYTES = 4096


def older(log: Path) -> Path:
    return log.with_name(f"{log.name}.old")


def appending(log: Path) -> TextIO:
    return open(log, "a", opener=_private)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def rotate(log: Path) -> None:
    """Does nothing to a log that is small, missing or being read. Root runs this too, so it follows no link."""
    with contextlib.suppress(OSError):
        if (status := log.lstat()).st_size <= LIMIT_BYTES:
            return
        with os.fdopen(os.open(log, os.O_RDWR | os.O_NOFOLLOW), "r+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            try:
                older(log).unlink(missing_ok=True)
                with open(older(log), "xb", opener=_private) as copy:
                    os.fchown(copy.fileno(), status.st_uid, -1)
                    shutil.copyfileobj(file, copy)
            finally:
                file.truncate(0)  # Even if the disk has no room for the copy.


def set_aside(logs: Iterable[Path], folder: Path) -> None:
    """Move logs into `folder`, in place of those of the same names."""
    for log in logs:
        folder.mkdir(exist_ok=True)
        older(folder / log.name).unlink(missing_ok=True)
        for path in filter(Path.exists, (older(log), log)):
            path.replace(folder / path.name)


def prune(files: Iterable[Path]) -> None:
    """Remove the oldest files until the rest fit the limit. The newest stays, whatever its size."""
    with contextlib.suppress(OSError):
        found = sorted(((path.lstat(), path) for path in files), key=lambda one: one[0].st_mtime_ns, reverse=True)
        total = 0
        for status, path in found:
            total += max(status.st_size, BLOCK_BYTES)
            if total > LIMIT_BYTES and path != found[0][1]:
                path.unlink()


class Reader:
    """Each `read` returns what has been added since the last. The first includes the older part."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._offset = 0
        self._rotation: tuple[int, int] | None = None

    def read(self) -> bytes:
        with self._log.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            moved = self._moved()
            if self._offset > os.fstat(file.fileno()).st_size:  # Somebody else has emptied it.
                self._offset = 0
            file.seek(self._offset)
            added = file.read()
        self._offset += len(added)
        return moved + added

    def _moved(self) -> bytes:
        """The unread part of what a rotation has taken away."""
        with contextlib.suppress(OSError), older(self._log).open("rb") as copy:
            status = os.fstat(copy.fileno())
            if (rotation := (status.st_ino, status.st_mtime_ns)) != self._rotation:
                copy.seek(self._offset)
                self._rotation, self._offset = rotation, 0
                return copy.read()
        return b""


def tail(log: Path, size: int) -> bytes:
    """The last `size` bytes, which just after a rotation are in the older part."""
    found = b""
    for path in log, older(log):
        with contextlib.suppress(OSError), path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size + len(found)))
            found = file.read(size - len(found)) + found
    return found
