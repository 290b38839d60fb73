"""The node image, with the real qemu-img."""

import bz2
import hashlib
import lzma
import subprocess

import pytest

from devenv.backends.node_image import node_image
from devenv.errors import DevenvError

RAW = b"a system".ljust(2**20, b"\0")


@pytest.fixture
def qcow2(tmp_path):
    (tmp_path / "raw").write_bytes(RAW)
    subprocess.run(["qemu-img", "convert", "-O", "qcow2", "raw", "os.qcow2"], cwd=tmp_path, check=True)
    return tmp_path / "os.qcow2"


def prepared(image):
    return node_image(image.parent / "cache", str(image.parent), image.name, "os-raw.img").ensure()


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".xz", lzma.compress), (".bz2", bz2.compress)])
def test_it_becomes_raw_with_a_bare_checksum(qcow2, suffix, pack):
    image = qcow2.with_name(qcow2.name + suffix)
    image.write_bytes(pack(qcow2.read_bytes()))
    folder = prepared(image)
    assert (folder / "os-raw.img").read_bytes() == RAW
    assert (folder / "os-raw.img.sha256sum").read_text() == hashlib.sha256(RAW).hexdigest() + "\n"


def test_a_published_checksum_must_hold(qcow2):
    qcow2.with_suffix(".qcow2.sha256sum").write_text("0" * 64)
    with pytest.raises(DevenvError, match="wrong checksum"):
        prepared(qcow2)


def test_an_image_that_leans_on_another_file_is_refused(qcow2):
    subprocess.run(["qemu-img", "create", "-qfqcow2", "-Fraw", "-braw", qcow2], cwd=qcow2.parent, check=True)
    with pytest.raises(DevenvError, match="must stand alone"):
        prepared(qcow2)
