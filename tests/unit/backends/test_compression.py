import os
import struct
import zlib

import pytest
import zstandard

from devenv.backends import compression
from devenv.errors import UsageError
from tests.support.images import PACKERS

DISK = os.urandom(5000) + bytes(8 * 2**20)


def unpacked(folder, packed):
    (folder / "image").write_bytes(packed)
    assert compression.is_compressed(folder / "image")
    compression.decompress(folder / "image", folder / "disk", "my image")
    return folder / "disk"


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_file_of_several_streams_is_unpacked_whole_and_sparse(tmp_path, pack):
    disk = unpacked(tmp_path, pack(b"start") + pack(DISK))
    assert zlib.crc32(disk.read_bytes()) == zlib.crc32(b"start" + DISK)
    assert disk.stat().st_blocks * 512 < 4 * 2**20


def test_zstd_may_start_with_a_skippable_frame(tmp_path):
    assert unpacked(tmp_path, struct.pack("<III", 0x184D2A50, 4, 0) + zstandard.compress(DISK)).read_bytes() == DISK


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
@pytest.mark.parametrize("spoil", [lambda packed: packed[:-20], lambda packed: packed[:10] + b"\xff" * 99])
def test_a_truncated_or_damaged_file_is_refused(tmp_path, pack, spoil):
    with pytest.raises(UsageError, match="cannot unpack my image"):
        unpacked(tmp_path, spoil(pack(DISK)))


def test_a_name_makes_no_file_compressed(tmp_path):
    (tmp_path / "disk.img.xz").write_bytes(bytes(1024))
    assert compression.packing_of(tmp_path / "disk.img.xz") is None
