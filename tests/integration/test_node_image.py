"""The node image, with the real qemu-img."""

import hashlib
import subprocess

import pytest

from devenv.backends import commands
from devenv.backends.node_image import node_image
from devenv.components import folder as working_folder
from devenv.config import restore
from devenv.engine import Ledger, runner
from devenv.errors import DevenvError, UsageError
from devenv.labs import factory
from devenv.workload.images import NodeImage
from tests.support.images import PACKERS, make_iso
from tests.support.labs import CACHE

RAW = b"a system".ljust(2**20, b"\0")


@pytest.fixture
def qcow2(tmp_path):
    (tmp_path / "raw").write_bytes(RAW)
    subprocess.run(["qemu-img", "convert", "-O", "qcow2", "raw", "os.qcow2"], cwd=tmp_path, check=True)
    return tmp_path / "os.qcow2"


def prepared(image):
    return node_image(image.parent / "cache", str(image.parent), image.name, "os-raw.img").ensure()


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), *PACKERS.items(), ("", PACKERS[".xz"])])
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


def served(home, name, **settings):
    """The file that `provision cluster` would give to the machines."""
    settings = {"IMAGE_LOCATION": str(home), "IMAGE_NAME": name, "DEVENV_CONTROLLERS": "none", **settings}
    assembly = factory.assemble(restore(settings, {"HOME": str(home)}), Ledger(home / "test"))
    working_folder.claim(assembly.ledger, assembly.layout)
    image = NodeImage(assembly)
    runner.run(list(image.steps()), lambda event: None)
    return image.path


def test_it_may_come_from_a_registry(qcow2, repository, tmp_path):
    repository.push("v1.34", PACKERS[".zst"](qcow2.read_bytes()))
    (tmp_path / ".cache/devenv").mkdir(parents=True)
    (CACHE / "tools").mkdir(parents=True, exist_ok=True)
    (tmp_path / ".cache/devenv/tools").symlink_to(CACHE / "tools")
    with commands.adding(repository.login):
        assert served(tmp_path, "os:v1.34", IMAGE_LOCATION=repository.url.removesuffix("/os")).read_bytes() == RAW


def test_a_compressed_iso_is_served_unpacked(tmp_path):
    content = make_iso(tmp_path / "made", "UEFI").read_bytes()
    (tmp_path / "live.iso.xz").write_bytes(PACKERS[".xz"](content))
    image = served(tmp_path, "live.iso.xz", IMAGE_FORMAT="live-iso")
    assert (image.name, image.read_bytes()) == ("live.iso", content)


@pytest.mark.parametrize(
    ("name", "image_format", "complaint"),
    [
        ("live.iso", "raw", "IMAGE_FORMAT is raw, but live.iso is live-iso"),
        ("os.qcow2", "live-iso", "IMAGE_FORMAT is live-iso, but os-raw.img is raw"),
        ("os.qcow2.gz", "qcow2", "IMAGE_FORMAT is qcow2, but os.qcow2.gz is compressed"),
        ("os.tar.gz", "raw", "os.tar.gz is packed with tar"),
    ],
)
def test_an_image_that_would_not_boot_is_not_served(qcow2, tmp_path, name, image_format, complaint):
    make_iso(tmp_path / "live.iso", "UEFI")
    subprocess.run(["tar", "czf", "os.tar.gz", qcow2.name], cwd=tmp_path, check=True)
    (tmp_path / "os.qcow2.gz").write_bytes(PACKERS[".gz"](qcow2.read_bytes()))
    with pytest.raises(UsageError, match=complaint):
        served(tmp_path, name, IMAGE_FORMAT=image_format)
    assert list(tmp_path.glob(".local/share/devenv/*/ironic/html/images/*")) == []
