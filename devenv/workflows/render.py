"""`render`: the lab's files, written to another folder than its own."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from devenv.backends.files import SECRET, File
from devenv.components.enrollment import manifests
from devenv.core import Assembly
from devenv.errors import UsageError
from devenv.workflows import load
from devenv.workflows.convergence import Convergence
from devenv.workflows.target import Target

# What the last render wrote, as sha256sum lists files. It has no suffix, so that `kubectl apply -f` passes over it.
RECORD = ".devenv-rendered"


def render(target: Target, folder: Path) -> list[Path]:
    assembly, resolved = load.wanted(target)
    target.reporter.warn(Convergence(assembly, resolved).notices)
    files = files_of(assembly, folder)
    paths = {file.path for file in files}
    _refuse_to_overwrite_inputs(assembly, paths)
    earlier = _recorded(folder)
    # Before the record is replaced, so that an interrupted render forgets no file.
    for path in earlier.keys() - paths:
        if path.is_file() and _digest(path.read_bytes()) == earlier[path]:
            _remove(path, folder)
    lines = (f"{_digest(file.text.encode())}  {file.path.relative_to(folder)}\n" for file in files)
    for file in File(folder / RECORD, "".join(lines), SECRET), *files:
        file.write()
    if left := sorted({*filter(Path.exists, earlier), *_files_of_nodes(folder, paths)} - paths):
        more = f" and {len(left) - 1} more" if left[1:] else ""
        target.reporter.warn([f"not of this lab, but kept, since you may have written or edited it: {left[0]}{more}"])
    return [file.path for file in files]


def files_of(assembly: Assembly, folder: Path) -> list[File]:
    files = [*manifests.files(assembly.lab), *(file for part in assembly.parts for file in part.files())]
    return [replace(file, path=folder / file.path.relative_to(assembly.layout.root)) for file in files]


def _refuse_to_overwrite_inputs(assembly: Assembly, paths: set[Path]) -> None:
    for name in "NODES_FILE", "DEVENV_IRONIC_CONFIG":
        if (given := getattr(assembly.settings, name.lower())) and given.resolve() in map(Path.resolve, paths):
            raise UsageError(f"that would overwrite {given}, which {name} names", hint="Render to another folder.")


def _recorded(folder: Path) -> dict[Path, str]:
    """The digest of each file of the last render. Whatever the record says, only paths inside the folder count."""
    record = folder / RECORD
    lines = re.findall(r"^(\w{64})  ([^\0\n]+)$", record.read_text(errors="replace"), re.M) if record.is_file() else []
    return {folder / name: digest for digest, name in lines if folder.resolve() in (folder / name).resolve().parents}


def _files_of_nodes(folder: Path, ours: set[Path]) -> Iterator[Path]:
    """A render that kept no record is known only by the names of its files."""
    names = (str(path.relative_to(folder)) for path in ours)
    for pattern in {re.sub(r"node_\d+", "node_[0-9]*", name) for name in names} | {"bmhs/node_[0-9]*.yaml"}:
        yield from folder.glob(pattern)


def _remove(path: Path, top: Path) -> None:
    """With the folders that this leaves empty."""
    path.unlink()
    with contextlib.suppress(OSError):
        for parent in path.relative_to(top).parents[:-1]:
            (top / parent).rmdir()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
