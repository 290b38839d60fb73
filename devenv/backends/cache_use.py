"""How `cache prune` learns what is in use.

A command that changes a lab holds a shared lock on each folder of the cache that it looks at, until it ends. It also
lists those folders in the cache itself, where the users of other accounts and state folders can read the list.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from pathlib import Path

from devenv.engine.atomic import write_atomically

RECORDS = "labs"


@dataclass(frozen=True)
class UseRecord:
    state_folder: str
    entries: dict[str, str]  # Each folder, with the purpose that it serves in the lab.
    is_whole: bool  # False for a lab that came up under a devenv that kept no record.

    @classmethod
    def read(cls, file: Path) -> "UseRecord | None":
        try:
            found = json.loads(file.read_bytes())
            return cls(str(found["state_folder"]), dict(found["entries"]), bool(found["is_whole"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None


def record_file(cache: Path, state_folder: Path) -> Path:
    return cache / RECORDS / f"{state_folder.name}-{hashlib.sha256(bytes(state_folder)).hexdigest()[:16]}.json"


class _Session:
    def __init__(self, state_folder: Path, was_up: bool) -> None:
        self.is_whole = not was_up
        self._state_folder, self._was_up = state_folder, was_up
        self._caches: set[Path] = set()
        self._earlier: dict[str, str] = {}
        self._now: dict[str, str] = {}
        self._locks: dict[int, os.stat_result] = {}
        self._mutex = threading.Lock()

    def hold(self, folder: Path, purpose: str) -> None:
        with self._mutex:
            with contextlib.suppress(OSError):  # It is yet to be made.
                self._lock(folder)
            if str(real := folder.resolve()) not in self._now and real.is_dir():
                self._join(real.parent.parent)
                self._now[str(real)] = purpose
                self._save()

    def supersede(self) -> None:
        """What has a successor, such as Ironic before an edit, is no longer the lab's."""
        served = set(self._now.values())
        self._earlier = {entry: purpose for entry, purpose in self._earlier.items() if purpose not in served}
        self._save()

    def release(self) -> None:
        for descriptor in self._locks:
            os.close(descriptor)

    def _lock(self, folder: Path) -> None:
        """A prune that has the lock is waited for. The folder is then gone, or is another one."""
        while not any(os.path.samestat(folder.stat(), held) for held in self._locks.values()):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            self._locks[descriptor] = os.fstat(descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)

    def _join(self, cache: Path) -> None:
        if cache not in self._caches:
            self._caches.add(cache)
            if self._was_up and (record := UseRecord.read(record_file(cache, self._state_folder))):
                self._earlier |= record.entries
                self.is_whole |= record.is_whole

    def _save(self) -> None:
        record = UseRecord(str(self._state_folder), self._earlier | self._now, self.is_whole)
        for cache in self._caches:
            with contextlib.suppress(OSError):  # A cache that is full or read-only still serves.
                write_atomically(record_file(cache, self._state_folder), json.dumps(asdict(record), indent=1).encode())


_SESSION: ContextVar[_Session | None] = ContextVar("cache session", default=None)


@contextlib.contextmanager
def session(state_folder: Path, *, was_up: bool) -> Iterator[None]:
    current = _Session(state_folder, was_up)
    token = _SESSION.set(current)
    try:
        yield
        current.supersede()
    finally:
        _SESSION.reset(token)
        current.release()


def hold(folder: Path, purpose: str) -> None:
    """Keep a folder of the cache from being pruned. Call this before looking into it, and again after making it."""
    if current := _SESSION.get():
        current.hold(folder, purpose)


def seen_all() -> None:
    """This command has looked at all that the lab needs to run."""
    if current := _SESSION.get():
        current.is_whole = True
