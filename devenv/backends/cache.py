"""Downloads and builds, shared by all labs and named by their inputs."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from devenv.engine import wait_for
from devenv.engine.modes import under_usual_umask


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
        return (self.path / ".complete").exists()

    @under_usual_umask
    def ensure(self) -> Path:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.with_name(f".{self.path.name}.lock").open("w") as lock:
            wait_for(f"another command to finish {self.name}", lambda: _try_lock(lock), timeout=3600)
            if not self.ready:
                # Built in place, because environments record their own path.
                shutil.rmtree(self.path, ignore_errors=True)
                self.path.mkdir(exist_ok=True)
                self.build(self.path)
                (self.path / ".complete").touch()
        return self.path


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
