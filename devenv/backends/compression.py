"""Compressed files, known by their first bytes, since names and media types lie."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedIOBase
from pathlib import Path

from devenv.engine import scope
from devenv.errors import UsageError

CHUNK = 1024 * 1024
# zstandard returns all that a piece of input holds, which can be 32,000 times as much.
ZSTD_PIECE = 2048
SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "xz": rb"\xfd7zXZ\x00",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd starts with a skippable frame.
    "zip": rb"PK\x03\x04",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "lz4": rb"\x04\x22\x4d\x18",
    "tar": rb".{257}ustar",
}


def packing_of(file: Path) -> str | None:
    """The compression or archive format, if the file has one."""
    with file.open("rb") as content:
        start = content.read(512)
    return next((name for name, signature in SIGNATURES.items() if re.match(signature, start, re.DOTALL)), None)


def is_compressed(file: Path) -> bool:
    """In a way that `decompress` undoes."""
    return packing_of(file) in _READERS


def decompress(file: Path, target: Path, name: str) -> None:
    """Runs of zeros, which are most of a raw disk, become holes. `name` is what the user calls the file."""
    scope.activity(f"unpacking {name}")
    with target.open("wb") as writer:
        for chunk in _content(file, name):
            if chunk == bytes(len(chunk)):
                writer.seek(len(chunk), os.SEEK_CUR)
            else:
                writer.write(chunk)
            scope.checkpoint()
        writer.truncate()


def _content(file: Path, name: str) -> Iterator[bytes]:
    try:
        yield from _READERS[str(packing_of(file))](file)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise UsageError(f"cannot unpack {name}: {error}", hint="The file is damaged or incomplete.") from error


def _read(opener: Callable[[Path], BufferedIOBase], file: Path) -> Iterator[bytes]:
    with opener(file) as reader:
        yield from iter(partial(reader.read, CHUNK), b"")


def _read_zstd(file: Path) -> Iterator[bytes]:
    """Frame by frame, because the library's file interface takes a truncated file for a whole one."""
    import zstandard

    new_frame = zstandard.ZstdDecompressor(max_window_size=2**31).decompressobj  # As `zstd --long=31` needs.
    frame = new_frame()
    with file.open("rb") as reader:
        while piece := (frame.eof and frame.unused_data) or reader.read(ZSTD_PIECE):
            frame = new_frame() if frame.eof else frame
            try:
                content = frame.decompress(piece)
            except zstandard.ZstdError as error:
                raise OSError(str(error)) from error
            yield from (content[start : start + CHUNK] for start in range(0, len(content), CHUNK))
    if not frame.eof:
        raise EOFError("it ends in the middle of a frame")


_READERS: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "gzip": partial(_read, gzip.GzipFile),
    "xz": partial(_read, lzma.LZMAFile),
    "bzip2": partial(_read, bz2.BZ2File),
    "zstd": _read_zstd,
}
