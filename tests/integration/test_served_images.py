"""The image server's folder holds the lab's files and the user's."""

import hashlib
import os
import subprocess

import pytest

from devenv.components import folder
from devenv.components.images import http_images
from devenv.components.images.http_images import NodeImages
from devenv.config import restore
from devenv.core import kinds
from devenv.engine import runner
from devenv.engine.ledger import Ledger, Resource
from devenv.engine.steps import Step
from devenv.errors import DevenvError
from devenv.labs import factory
from devenv.workflows.down import down as down_lab
from devenv.workflows.target import Target

QCOW2, RAW = "os.qcow2", "os-raw.img"


@pytest.fixture
def assembly(tmp_path):
    settings = {"IMAGE_LOCATION": str(tmp_path), "IMAGE_NAME": QCOW2, "DEVENV_CONTROLLERS": "none"}
    assembly = factory.assemble(restore(settings, {"HOME": str(tmp_path)}), Ledger(tmp_path / "devenv/test"))
    assembly.layout.images.mkdir(parents=True)
    folder.claim(assembly.ledger, assembly.layout)
    return assembly


def make_image(path, size):
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", path, str(size)], check=True)


def run(work):
    runner.run([Step("serve", "configure", work)], lambda event: None)


def serve(assembly):
    images = NodeImages(assembly.context, [QCOW2, RAW])
    if images.artifact:
        images.artifact.ensure()
    run(images.ensure_served)
    raw = (assembly.layout.images / RAW).read_bytes()
    assert (assembly.layout.images / f"{RAW}.sha256sum").read_text().strip() == hashlib.sha256(raw).hexdigest()
    return raw


def down(assembly):
    (assembly.layout.html / "boot.ipxe").touch()
    down_lab(Target("test", environ={"XDG_STATE_HOME": str(assembly.ledger.folder.parents[1])}))
    return sorted(str(path.relative_to(assembly.layout.ironic)) for path in assembly.layout.ironic.rglob("*"))


def test_down_removes_the_labs_images(assembly, tmp_path):
    make_image(tmp_path / QCOW2, 4096)
    assert serve(assembly) == bytes(4096)
    assert down(assembly) == []


def test_the_users_image_is_converted_after_each_change_and_outlasts_the_lab(assembly):
    for size in 4096, 8192:
        make_image(assembly.layout.images / QCOW2, size)
        assert serve(assembly) == bytes(size)
    assert down(assembly) == ["html", "html/images", f"html/images/{QCOW2}"]


def test_the_users_raw_image_is_served_as_it_is(assembly):
    (assembly.layout.images / RAW).write_text("edited after the conversion")
    assert serve(assembly) == b"edited after the conversion"
    assert NodeImages(assembly.context, [QCOW2, RAW]).artifact is None

    (assembly.layout.images / RAW).write_text("an older one")
    os.utime(assembly.layout.images / RAW, (1, 1))
    assert serve(assembly) == b"an older one"
    assert down(assembly) == ["html", "html/images", f"html/images/{RAW}"]


@pytest.mark.parametrize("is_served_again", [True, False])
def test_the_labs_image_becomes_the_users_when_they_edit_it(assembly, tmp_path, is_served_again):
    make_image(tmp_path / QCOW2, 4096)
    serve(assembly)
    (assembly.layout.images / RAW).write_text("customised")
    if is_served_again:
        assert serve(assembly) == b"customised"
    assert down(assembly) == ["html", "html/images", f"html/images/{RAW}"]


def test_the_users_checksum_is_kept_and_their_image_held_to_it(assembly):
    make_image(assembly.layout.images / QCOW2, 4096)
    listing = assembly.layout.images / f"{QCOW2}.sha256sum"
    listing.write_text(f"{'0' * 64}  {QCOW2}\n")
    with pytest.raises(DevenvError, match="checksum"):
        serve(assembly)
    text = f"{hashlib.sha256((assembly.layout.images / QCOW2).read_bytes()).hexdigest()}  {QCOW2}\n"
    listing.write_text(text)
    serve(assembly)
    down(assembly)
    assert listing.read_text() == text


def test_the_users_agent_is_not_overwritten(assembly, tmp_path):
    (tmp_path / "kernel").write_text("the lab's")
    (assembly.layout.images / "kernel").write_text("my own build")
    run(lambda: http_images.ensure_copied(assembly.context, tmp_path / "kernel", assembly.layout.images / "kernel"))
    down(assembly)
    assert (assembly.layout.images / "kernel").read_text() == "my own build"


def test_the_labs_images_are_known_without_their_ledger(assembly, tmp_path):
    make_image(tmp_path / QCOW2, 4096)
    serve(assembly)
    for path in assembly.layout.images.iterdir():
        assembly.ledger.release(Resource(kinds.PATH.name, str(path)))
    serve(assembly)
    assert down(assembly) == []


def test_a_ledger_that_claims_the_whole_folder_spares_the_users_image(assembly):
    assembly.ledger.amend(kinds.PATH, assembly.layout.html, {})
    for name in "ironic-python-agent.kernel", "test-image.qcow2.sha256sum", "mine.iso":
        (assembly.layout.images / name).touch()
    assert down(assembly) == ["html", "html/images", "html/images/mine.iso"]
