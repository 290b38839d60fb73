"""`provision host` and `deprovision host`, through Ironic."""

import hashlib
import subprocess

import pytest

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


def test_a_failed_deployment_says_why_and_can_be_tried_again(fake_lab, tmp_path):
    command = "provision", "host", "node-1", "--image", make_image(tmp_path / "small.qcow2", "1G")
    fake_lab.run("fault", "add", "node-1", "deploy-fails", "--times", "1")
    assert "node-1 is `deploy failed` in Ironic: " in fake_lab.run(*command, status=1).stderr
    fake_lab.run(*command)
    fake_lab.run("deprovision", "host", "node-1")


def test_unfit_images_are_refused(fake_lab, tmp_path, served):
    large = make_image(tmp_path / "large.qcow2", "2G")
    layered = make_image(tmp_path / "layered.qcow2", "1G", "-b", large, "-F", "qcow2")
    too_large = "takes 2.0 GiB, and node-0's disk has 1 GiB"
    for source, status, complaint in [
        (large, 2, too_large),
        (f"{served}/large.qcow2", 2, too_large),
        (layered, 1, "refers to another file"),
        (tmp_path / "absent.img", 2, "is not a file"),
        (f"{served}/absent.img", 1, "does not exist"),
        (f"{served}/packed.img.xz", 2, "is compressed"),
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
