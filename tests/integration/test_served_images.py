"""The image server's folder holds the lab's files and the user's."""

import hashlib
import os
import subprocess

import pytest

from devenv.config import restore
from devenv.engine import runner
from devenv.engine.ledger import Ledger
from devenv.engine.steps import Step
from devenv.errors import DevenvError
from devenv.phases import folder, served, sites
from devenv.phases.served import NodeImages
from devenv.phases.teardown import Teardown

QCOW2, RAW = "os.qcow2", "os-raw.img"


@pytest.fixture
def site(tmp_path):
    settings = {"IMAGE_LOCATION": str(tmp_path), "IMAGE_NAME": QCOW2, "DEVENV_CONTROLLERS": "none"}
    site = sites.open_site(restore(settings, {"HOME": str(tmp_path)}), Ledger(tmp_path / "state"))
    site.layout.images.mkdir(parents=True)
    folder.claim(site.ledger, site.layout)
    return site


def make_image(path, size):
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", path, str(size)], check=True)


def run(work):
    runner.run([Step("serve", "configure", work)], lambda event: None)


def serve(site):
    images = NodeImages(site, [QCOW2, RAW])
    if images.artifact:
        images.artifact.ensure()
    run(images.served)
    raw = (site.layout.images / RAW).read_bytes()
    assert (site.layout.images / f"{RAW}.sha256sum").read_text().strip() == hashlib.sha256(raw).hexdigest()
    return raw


def down(site):
    (site.layout.html / "boot.ipxe").touch()
    Teardown(site.ledger.folder, purge=False).run(lambda event: None)
    return sorted(str(path.relative_to(site.layout.ironic)) for path in site.layout.ironic.rglob("*"))


def test_down_removes_the_labs_images(site, tmp_path):
    make_image(tmp_path / QCOW2, 4096)
    assert serve(site) == bytes(4096)
    assert down(site) == []


def test_the_users_image_is_converted_after_each_change_and_outlasts_the_lab(site):
    for size in 4096, 8192:
        make_image(site.layout.images / QCOW2, size)
        assert serve(site) == bytes(size)
    assert down(site) == ["html", "html/images", f"html/images/{QCOW2}"]


def test_the_users_raw_image_is_served_as_it_is(site):
    (site.layout.images / RAW).write_text("edited after the conversion")
    assert serve(site) == b"edited after the conversion"
    assert NodeImages(site, [QCOW2, RAW]).artifact is None

    (site.layout.images / RAW).write_text("an older one")
    os.utime(site.layout.images / RAW, (1, 1))
    assert serve(site) == b"an older one"
    assert down(site) == ["html", "html/images", f"html/images/{RAW}"]


@pytest.mark.parametrize("is_served_again", [True, False])
def test_the_labs_image_becomes_the_users_when_they_edit_it(site, tmp_path, is_served_again):
    make_image(tmp_path / QCOW2, 4096)
    serve(site)
    (site.layout.images / RAW).write_text("customised")
    if is_served_again:
        assert serve(site) == b"customised"
    assert down(site) == ["html", "html/images", f"html/images/{RAW}"]


def test_the_users_checksum_is_kept_and_their_image_held_to_it(site):
    make_image(site.layout.images / QCOW2, 4096)
    listing = site.layout.images / f"{QCOW2}.sha256sum"
    listing.write_text(f"{'0' * 64}  {QCOW2}\n")
    with pytest.raises(DevenvError, match="checksum"):
        serve(site)
    text = f"{hashlib.sha256((site.layout.images / QCOW2).read_bytes()).hexdigest()}  {QCOW2}\n"
    listing.write_text(text)
    serve(site)
    down(site)
    assert listing.read_text() == text


def test_the_users_agent_is_not_overwritten(site, tmp_path):
    (tmp_path / "kernel").write_text("the lab's")
    (site.layout.images / "kernel").write_text("my own build")
    run(lambda: served.copied(site, tmp_path / "kernel", site.layout.images / "kernel"))
    down(site)
    assert (site.layout.images / "kernel").read_text() == "my own build"


def test_the_labs_images_are_known_without_their_ledger(site, tmp_path):
    make_image(tmp_path / QCOW2, 4096)
    serve(site)
    for path in site.layout.images.iterdir():
        site.ledger.release(folder.PATH, path)
    serve(site)
    assert down(site) == []


def test_a_ledger_that_claims_the_whole_folder_spares_the_users_image(site):
    site.ledger.amend(folder.PATH, site.layout.html)
    for name in "ironic-python-agent.kernel", "test-image.qcow2.sha256sum", "mine.iso":
        (site.layout.images / name).touch()
    assert down(site) == ["html", "html/images", "html/images/mine.iso"]
