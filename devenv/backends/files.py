"""Files that a step wants to exist, or not to."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from devenv.engine import Change
from devenv.engine.atomic import draft_of, drafts, write_atomically
from devenv.engine.modes import PUBLIC, make_folder

SECRET, PRIVATE = 0o600, 0o700


@dataclass(frozen=True)
class File:
    path: Path
    text: str
    mode: int = 0o644

    def write(self) -> None:
        write_atomically(self.path, self.text.encode(), self.mode)

    def changes(self) -> Iterator[Change]:
        try:
            if (self.path.read_bytes(), self.path.stat().st_mode & 0o777) != (self.text.encode(), self.mode):
                yield Change("update", str(self.path), self.write)
        except FileNotFoundError:
            yield Change("create", str(self.path), self.write)


def ensure_written(files: Iterable[File]) -> Iterator[Change]:
    for file in files:
        yield from file.changes()


def ensure_copied(
    source: Path, target: Path, copy: Callable[[Path, Path], object] = shutil.copy2, mode: int = 0o644
) -> Iterator[Change]:
    """Copy a large file unless the target has its size and time. In a plan the source may not exist yet."""

    def apply() -> None:
        make_folder(target.parent)
        part = draft_of(target)
        copy(source, part)
        part.chmod(mode)
        part.replace(target)

    if not target.exists():
        yield Change("create", str(target), apply)
    elif not is_copy(source, target):
        yield Change("update", str(target), apply)


def is_copy(source: Path, target: Path) -> bool:
    return source.exists() and _size_and_second(source) == _size_and_second(target)


def stamp(path: Path) -> str:
    """A text that changes whenever the file is written."""
    try:
        status = path.stat()
    except OSError:
        return "absent"
    return f"{status.st_size} {status.st_mtime_ns}"


def ensure_folder(folder: Path, mode: int = PUBLIC) -> Iterator[Change]:
    if not folder.is_dir():
        yield Change("create", str(folder), partial(make_folder, folder, mode))


def ensure_absent(paths: Iterable[Path]) -> Iterator[Change]:
    for path in paths:
        if os.path.lexists(path):
            yield Change("remove", str(path), partial(remove, path))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    for draft in drafts(path):
        draft.unlink(missing_ok=True)


def as_json(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"


def as_yaml(*documents: Any) -> str:
    import yaml

    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump_all(documents, Dumper=dumper, explicit_start=True, sort_keys=False, width=2**20)


def _size_and_second(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)
