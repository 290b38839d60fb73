"""The image server's folder holds the lab's files and the user's."""

import hashlib
import subprocess

import pytest

from devenv.config import restore
from devenv.engine import runner
from devenv.engine.ledger import Ledger
from devenv.engine.steps import Step
from devenv.phases import folder, sites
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


def serve(site):
    images = NodeImages(site, [QCOW2, RAW])
    if images.artifact:
        images.artifact.ensure()
    runner.run([Step("serve", "configure", images.served)], lambda event: None)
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
    make_image(site.layout.images / QCOW2, 4096)
    assert serve(site) == b"edited after the conversion"
    assert NodeImages(site, [QCOW2, RAW]).artifact is None
    assert down(site) == ["html", "html/images", f"html/images/{RAW}", f"html/images/{QCOW2}"]
