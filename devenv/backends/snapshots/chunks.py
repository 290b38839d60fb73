"""Files as chunks that are named by their checksums, so that snapshots share whatever they have in common."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from devenv.backends.files import PRIVATE, SECRET
from devenv.engine import scope
from devenv.engine.atomic import write_atomically
from devenv.engine.modes import make_folder
from devenv.model.snapshot import CHUNK_BYTES, StoredFile, Tree

THREADS = 4
ZEROS = bytes(CHUNK_BYTES)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Chunks:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, digest: str) -> bytes:
        """Raises ValueError for a chunk that is missing or altered."""
        scope.checkpoint()
        try:
            content = (self.folder / digest).read_bytes()
        except FileNotFoundError:
            raise ValueError(f"{self.folder / digest} is missing") from None
        if digest_of(content) != digest:
            raise ValueError(f"{self.folder / digest} does not match its checksum")
        return content

    def add(self, content: bytes) -> str:
        """A chunk that is there already is compared, so that a new snapshot does not inherit an old one's damage."""
        scope.checkpoint()
        path = self.folder / (digest := digest_of(content))
        if not path.exists() or path.read_bytes() != content:
            make_folder(self.folder, PRIVATE)
            write_atomically(path, content, SECRET)
        return digest

    def pack(self, folder: Path) -> Tree:
        """The folder's links must be relative, and stay inside it."""

        def pack_file(path: Path) -> StoredFile:
            status, chunks = path.stat(), {number: self.add(it) for number, it in _chunks_of(path)}
            return StoredFile(size=status.st_size, mode=stat.S_IMODE(status.st_mode) & 0o777, chunks=chunks)

        found = {str(path.relative_to(folder)): path for path in sorted(folder.rglob("*"))}
        links = {
            name: os.path.normpath(Path(name).parent / it.readlink()) for name, it in found.items() if it.is_symlink()
        }
        files = {name: path for name, path in found.items() if name not in links and path.is_file()}
        stored = scope.in_parallel(pack_file, files.values(), THREADS)
        return Tree(files=dict(zip(files, stored, strict=True)), links=links)

    def unpack(self, tree: Tree, folder: Path) -> None:
        """Into a folder that does not exist yet. Raises ValueError as `read` does."""

        def unpack_file(name: str) -> None:
            stored = tree.files[name]
            with (folder / name).open("xb") as file:
                os.fchmod(file.fileno(), stored.mode | SECRET)
                for number, digest in stored.chunks.items():
                    file.seek(number * CHUNK_BYTES)
                    file.write(self.read(digest))
                file.truncate(stored.size)

        make_folder(folder, PRIVATE)
        for parent in {(folder / name).parent for name in (*tree.files, *tree.links)}:
            make_folder(parent)
        scope.in_parallel(unpack_file, tree.files, THREADS)
        for name, target in tree.links.items():
            (folder / name).symlink_to(os.path.relpath(target, Path(name).parent))


def _chunks_of(path: Path) -> Iterator[tuple[int, bytes]]:
    """Holes are not read, since they are most of a raw disk."""
    with path.open("rb", buffering=0) as file:
        number = 0
        while True:
            try:
                number = file.seek(number * CHUNK_BYTES, os.SEEK_DATA) // CHUNK_BYTES
            except OSError as error:
                if error.errno == errno.ENXIO:
                    return
                raise
            content = os.pread(file.fileno(), CHUNK_BYTES, number * CHUNK_BYTES)
            if not ZEROS.startswith(content):
                yield number, content
            number += 1
