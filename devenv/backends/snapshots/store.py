"""One lab's snapshots. A snapshot exists from the moment when its manifest does, which is written last."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from devenv.backends import commands, qcow2
from devenv.backends.files import PRIVATE, SECRET
from devenv.backends.snapshots.chunks import THREADS, Chunks
from devenv.backends.snapshots.layers import Layers
from devenv.engine import scope
from devenv.engine.atomic import DRAFT, write_atomically
from devenv.engine.modes import make_folder
from devenv.errors import UsageError
from devenv.model.layout import Layout
from devenv.model.snapshot import BASELINE, DamagedSnapshotError, Snapshot

SUFFIX = ".snapshot.json"


@contextlib.contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, FileNotFoundError) as error:
        raise DamagedSnapshotError(name, error) from error


class Store:
    def __init__(self, layout: Layout) -> None:
        self._folder, self._pool = layout.snapshots, layout.pool
        self.chunks, self.layers = Chunks(layout.snapshots / "chunks"), Layers(layout.layers)

    def names(self) -> list[str]:
        """Those that the user gave."""
        return [name for name in self._all_names() if name != BASELINE]

    def has(self, name: str) -> bool:
        return self._manifest(name).exists()

    def load(self, name: str) -> Snapshot:
        with reading(name):
            return Snapshot.loads(self._manifest(name).read_bytes(), name)

    def save(self, name: str, snapshot: Snapshot, *, durable: bool = False) -> None:
        """`durable` also survives a power cut, at the price of waiting for the disk."""
        make_folder(self._folder, PRIVATE)
        if durable:
            commands.run(["sync", "--file-system", self._folder], timeout=3600)
        write_atomically(self._manifest(name), snapshot.dumps(), SECRET, durable=durable)

    def delete(self, name: str) -> None:
        self._manifest(name).unlink(missing_ok=True)
        self.tidy()

    def verify(self, name: str, snapshot: Snapshot) -> None:
        with reading(name):
            scope.in_parallel(lambda digest: len(self.chunks.read(digest)), snapshot.chunks, THREADS)
        self.verify_layers(name, snapshot)

    def verify_layers(self, name: str, snapshot: Snapshot) -> None:
        def verify(layer: str) -> None:
            with (self.layers.folder / layer).open("rb") as file:
                self.layers.check(layer, file, snapshot.layers)

        with reading(name):
            scope.in_parallel(verify, snapshot.layers, THREADS)

    def copy_to(self, other: "Store", name: str, snapshot: Snapshot) -> None:
        """All but the manifest."""
        if other._folder.resolve() == self._folder.resolve():
            return
        with reading(name):
            scope.in_parallel(lambda digest: other.chunks.add(self.chunks.read(digest)), snapshot.chunks, THREADS)
            for layer in snapshot.layers:
                with (self.layers.folder / layer).open("rb") as file:
                    other.layers.add(layer, file, snapshot.layers)

    def readable(self) -> dict[str, Snapshot]:
        found = {}
        for name in self._all_names():
            with contextlib.suppress(UsageError):
                found[name] = self.load(name)
        return found

    def parts(self, snapshot: Snapshot) -> set[Path]:
        chunks = (self.chunks.folder / digest for digest in snapshot.chunks)
        return {*chunks, *(self.layers.folder / layer for layer in snapshot.layers)}

    def tidy(self) -> None:
        """Remove what no snapshot and no disk needs. A manifest or a disk that cannot be read may need anything."""
        snapshots = self.readable()
        if list(snapshots) != self._all_names():
            return
        kept = {path.name for snapshot in snapshots.values() for path in self.parts(snapshot)}
        with contextlib.suppress(OSError, ValueError):
            disks = [disk for disk in self._pool.glob("*.qcow2") if disk.exists()]
            self.layers.remove_all_but(kept | {layer.name for disk in disks for layer in qcow2.backing_files(disk)})
        for chunk in self.chunks.folder.glob(f"*{'[0-9a-f]' * 64}*"):
            if chunk.name not in kept:
                chunk.unlink()
        for draft in self._folder.glob(f".*{DRAFT}"):
            draft.unlink()
        for folder in self.chunks.folder, self._folder, self.layers.folder:
            with contextlib.suppress(OSError):
                folder.rmdir()

    def _all_names(self) -> list[str]:
        return sorted(path.name.removesuffix(SUFFIX) for path in self._folder.glob(f"*{SUFFIX}"))

    def _manifest(self, name: str) -> Path:
        return self._folder / f"{name}{SUFFIX}"
