"""A VM boots a live ISO, and then compressed images from a file and from a registry."""

import pytest

from tests.support.images import PACKERS, make_live_iso
from tests.support.labs import eventually
from tests.support.workload import lab_with_key

pytestmark = pytest.mark.matrix

BOOTED, BOOTED_LIVE = "DEVENV-CONFIG-DRIVE-READ", "DEVENV-NO-CONFIG-DRIVE"


def boots(lab, image, sign):
    before = lab.run("console", "node-0").stdout.count(sign)
    lab.run("provision", "host", "node-0", "--image", image)
    eventually(lambda: lab.run("console", "node-0").stdout.count(sign) > before, seconds=600, pause=5)


@pytest.mark.parametrize(
    ("driver", "mode", "disk"),
    [
        ("redfish-virtualmedia", "UEFI", "oci"),
        ("redfish", "legacy", "file"),
        ("ipmi", "UEFI", "file"),
    ],
)
def test_a_live_iso_boots_and_a_disk_image_after_it(tmp_path, repository, driver, mode, disk):
    with lab_with_key(tmp_path, "images", NUM_NODES=1, BMC_DRIVER=driver, BOOT_MODE=mode) as lab:
        lab.up()
        boots(lab, make_live_iso(tmp_path / "tools.iso"), BOOTED_LIVE)
        lab.run("deprovision", "host", "node-0")

        image = (lab.working_dir / "ironic/html/images/test-image.qcow2").read_bytes()
        lab.environment |= repository.login
        if disk == "oci":
            repository.push("vm", PACKERS[".zst"](image))
            boots(lab, f"{repository.url}:vm", BOOTED)
        else:
            (tmp_path / "os.qcow2.gz").write_bytes(PACKERS[".gz"](image))
            boots(lab, tmp_path / "os.qcow2.gz", BOOTED)
