"""Downloads and builds, shared by all labs and named by their inputs."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from devenv.backends import cache_use
from devenv.engine import wait_for
from devenv.engine.modes import under_usual_umask

COMPLETE = ".complete"


def fingerprint(*inputs: str | bytes | Path) -> str:
    """A short digest of texts, files and the files in folders."""
    digest = hashlib.sha256()
    for item in inputs:
        if isinstance(item, Path) and item.is_dir():
            files = sorted(path for path in item.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
            content = fingerprint(*(part for file in files for part in (str(file.relative_to(item)), file))).encode()
        elif isinstance(item, Path):
            content = item.read_bytes()
        else:
            content = item.encode() if isinstance(item, str) else item
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Artifact:
    """A folder in the cache, and the function that fills it. The folder is not used until `build` has returned."""

    name: str
    path: Path
    build: Callable[[Path], None]

    @property
    def ready(self) -> bool:
        cache_use.hold(self.path, self._purpose)
        return (self.path / COMPLETE).exists()

    @under_usual_umask
    def ensure(self) -> Path:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with wait_for(f"another command to finish {self.name}", self._try_lock, timeout=3600):
            if not self.ready:
                # Built in place, because environments record their own path.
                shutil.rmtree(self.path, ignore_errors=True)
                self.path.mkdir(exist_ok=True)
                cache_use.hold(self.path, self._purpose)
                self.build(self.path)
                (self.path / COMPLETE).touch()
        return self.path

    @property
    def _purpose(self) -> str:
        """What stays the same when the inputs change: the folder's name without its last key, or else our name."""
        stem = re.sub(r"(^|-)[0-9a-f]{16,}(?=(-parsed)?$)", "", self.path.name)
        return f"{self.path.parent.name}/{stem or self.name}"

    def _try_lock(self) -> IO[str] | None:
        path = lock_file(self.path)
        lock = path.open("w")
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(lock.fileno()), path.stat()):  # A prune removes the file with its entry.
                return lock
        lock.close()
        return None


def lock_file(folder: Path) -> Path:
    """Held by whoever fills the folder, or removes it."""
    return folder.with_name(f".{folder.name}.lock")
