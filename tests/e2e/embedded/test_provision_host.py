"""`provision host` and `deprovision host`, through Ironic."""

import hashlib
import subprocess
import zipfile

import pytest

from tests.support.images import PACKERS, make_iso
from tests.support.labs import changed_steps


def make_image(path, size, *options):
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", *options, path, size], check=True)
    return path


def test_an_image_from_a_url_is_served_with_its_checksum_until_the_host_is_wiped(fake_lab, tmp_path, served):
    lab, image = fake_lab, make_image(tmp_path / "my image.qcow2", "100M")
    command = "provision", "host", "node-0", "--image", f"{served}/my%20image.qcow2"
    lab.run(*command)
    node = lab.ironic().get_node("node-0")
    assert (node.provision_state, node.instance_info["image_disk_format"]) == ("active", "qcow2")
    (copy,) = (
        path for path in (lab.working_dir / "ironic/html/images/provisioned/node-0").iterdir() if not path.suffix
    )
    assert copy.read_bytes() == image.read_bytes()
    assert node.instance_info["image_source"].endswith(f"/images/provisioned/node-0/{copy.name}")
    assert copy.with_suffix(".sha256sum").read_text().split() == [hashlib.sha256(image.read_bytes()).hexdigest()]

    assert "node-0: nothing to change" in lab.run(*command).stderr
    assert "has another image already" in lab.run("provision", "host", "node-0", status=2).stderr
    assert changed_steps(lab.up()) == set()

    lab.run("deprovision", "host", "0")
    assert lab.ironic().get_node("node-0").provision_state == "available"
    assert not copy.parent.exists()


def served_copy(lab, url):
    return (lab.working_dir / "ironic/html/images" / url.partition("/images/")[2]).read_bytes()


def test_an_iso_boots_live_and_the_node_takes_a_disk_image_afterwards(fake_lab, tmp_path):
    lab, iso = fake_lab, make_iso(tmp_path / "tools.iso", "BIOS", "UEFI")
    assert "boots live: nothing is written" in lab.run("provision", "host", "node-1", "--image", iso).stderr
    node = lab.ironic().get_node("node-1")
    assert (node.provision_state, node.deploy_interface) == ("active", "ramdisk")
    assert {"image_source", "configdrive"}.isdisjoint(node.instance_info)
    assert served_copy(lab, node.instance_info["boot_iso"]) == iso.read_bytes()
    assert "node-1: nothing to change" in lab.run("provision", "host", "node-1", "--image", iso).stderr

    lab.run("deprovision", "host", "node-1")
    assert lab.ironic().get_node("node-1").deploy_interface == "direct"
    lab.ironic().update_node("node-1", deploy_interface="ramdisk")  # As after an interrupted `deprovision`.
    lab.run("provision", "host", "node-1")
    assert lab.ironic().get_node("node-1").deploy_interface == "direct"
    lab.run("deprovision", "host", "node-1")


def test_a_compressed_image_comes_from_a_registry(fake_lab, tmp_path, repository, monkeypatch):
    lab, image = fake_lab, make_image(tmp_path / "os.qcow2", "100M").read_bytes()
    monkeypatch.setattr(lab, "environment", lab.environment | repository.login)
    repository.push("v1", PACKERS[".zst"](image))
    command = "provision", "host", "node-0", "--image", f"{repository.url}:v1"
    lab.run(*command)
    instance = lab.ironic().get_node("node-0").instance_info
    assert (instance["image_disk_format"], served_copy(lab, instance["image_source"])) == ("qcow2", image)
    assert "node-0: nothing to change" in lab.run(*command).stderr
    repository.push("v1", image)
    assert "has another image already" in lab.run(*command, status=2).stderr
    lab.run("deprovision", "host", "node-0")


def test_a_failed_deployment_says_why_and_can_be_tried_again(fake_lab, tmp_path):
    command = "provision", "host", "node-1", "--image", make_image(tmp_path / "small.qcow2", "1G")
    fake_lab.run("fault", "add", "node-1", "deploy-fails", "--times", "1")
    assert "node-1 is `deploy failed` in Ironic: " in fake_lab.run(*command, status=1).stderr
    fake_lab.run(*command)
    fake_lab.run("deprovision", "host", "node-1")


def test_unfit_images_are_refused(fake_lab, tmp_path, served):
    large = make_image(tmp_path / "large.qcow2", "2G")
    layered = make_image(tmp_path / "layered.qcow2", "1G", "-b", large, "-F", "qcow2")
    (tmp_path / "large.xz").write_bytes(packed := PACKERS[".xz"](large.read_bytes()))
    (tmp_path / "cut.xz").write_bytes(packed[:-30])
    with zipfile.ZipFile(tmp_path / "zipped.img", "w") as archive:
        archive.write(large, large.name)
    too_large = "takes 2.0 GiB, and node-0's disk has 1 GiB"
    for source, status, complaint in [
        (large, 2, too_large),
        (f"{served}/large.qcow2", 2, too_large),
        (layered, 1, "refers to another file"),
        (tmp_path / "absent.img", 2, "is not a file"),
        (f"{served}/absent.img", 1, "does not exist"),
        (tmp_path / "large.xz", 2, too_large),
        (f"{served}/cut.xz", 2, "cannot unpack"),
        (tmp_path / "zipped.img", 2, "is packed with zip"),
    ]:
        assert complaint in fake_lab.run("provision", "host", "node-0", "--image", source, status=status).stderr
    assert fake_lab.ironic().get_node("node-0").provision_state == "available"
    assert not list(fake_lab.working_dir.glob("ironic/html/images/provisioned/node-0/*"))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [(["host", "node-7"], "has no node node-7"), (["cluster"], "the lab runs no bmo, capi")],
)
def test_what_the_lab_lacks_is_named(fake_lab, arguments, complaint):
    assert complaint in fake_lab.run("provision", *arguments, status=2).stderr
