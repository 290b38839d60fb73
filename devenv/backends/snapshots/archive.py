"""An exported snapshot: a tar archive under zstd, with the manifest first, and then the chunks and the disk layers.

No name in the archive is ever used as a path, unless the manifest lists it.
"""

import contextlib
import io
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import zstandard

from devenv.backends.files import SECRET, remove
from devenv.backends.snapshots.chunks import digest_of
from devenv.backends.snapshots.layers import Layers
from devenv.backends.snapshots.store import Store, reading
from devenv.engine.atomic import draft_of
from devenv.model.snapshot import CHUNK_BYTES, Snapshot

MANIFEST = "snapshot.json"
LARGEST_MANIFEST = 256 * 2**20


def write(store: Store, name: str, path: Path) -> None:
    snapshot, draft = store.load(name), draft_of(path)
    store.verify_layers(name, snapshot)
    remove(draft)
    try:
        with (
            reading(name),
            open(draft, "xb", opener=lambda file, flags: os.open(file, flags, SECRET)) as file,
            zstandard.ZstdCompressor(threads=-1, write_checksum=True).stream_writer(file) as packed,
            tarfile.open(fileobj=packed, mode="w|", bufsize=CHUNK_BYTES) as tar,
        ):
            _add(tar, MANIFEST, io.BytesIO(snapshot.dumps()))
            for digest in sorted(snapshot.chunks):
                _add(tar, digest, io.BytesIO(store.chunks.read(digest)))
            for layer in snapshot.layers:
                with (store.layers.folder / layer).open("rb") as content:
                    _add(tar, layer, content)
        draft.replace(path)
    finally:
        remove(draft)


def read(path: Path, layers: Layers, into: Store | None = None) -> Snapshot:
    """Check the whole file, and add its chunks and layers to a store if one is given."""
    with reading(path), _members(path) as members:
        name, size, content = next(members, ("", 0, io.BytesIO()))
        if name != MANIFEST or size > LARGEST_MANIFEST:
            raise ValueError("it is not a file that `devenv snapshot export` wrote")
        snapshot = Snapshot.loads(content.read(), path)
        missing = snapshot.chunks | snapshot.layers.keys()
        for name, size, content in members:
            if name not in missing:
                raise ValueError(f"its manifest does not list its entry {name!r}")
            missing.remove(name)
            if name in snapshot.layers:
                (into.layers.add if into else layers.check)(name, content, snapshot.layers)
            elif size > CHUNK_BYTES or (into.chunks.add if into else digest_of)(content.read()) != name:
                raise ValueError(f"its chunk {name} does not match its checksum")
        if missing:
            raise ValueError("it is cut short")
        return snapshot


def _add(tar: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode = content.seek(0, os.SEEK_END), SECRET
    content.seek(0)
    tar.addfile(member, content)


@contextlib.contextmanager
def _members(path: Path) -> Iterator[Iterator[tuple[str, int, IO[bytes]]]]:
    def members(tar: tarfile.TarFile) -> Iterator[tuple[str, int, IO[bytes]]]:
        for member in tar:
            if not member.isreg() or (content := tar.extractfile(member)) is None:
                raise ValueError(f"its entry {member.name!r} is not a plain file")
            yield member.name, member.size, content

    try:
        with zstandard.open(path, "rb") as unpacked, tarfile.open(fileobj=unpacked, mode="r|", bufsize=2**18) as tar:
            yield members(tar)
    except (tarfile.TarError, zstandard.ZstdError) as error:
        raise ValueError(f"it is cut short, or is not a file that `devenv snapshot export` wrote ({error})") from error
