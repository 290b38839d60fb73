"""RAID, firmware and BIOS settings on fake nodes, as a user of the real Bare Metal Operator asks for them."""

import contextlib
import json

import pytest

from tests.support import metal3_controllers, widgets
from tests.support.labs import eventually
from tests.support.sharing import shared_fixtures

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)

IMAGES = "http://172.22.0.1/images"
PATIENCE = 420  # The operator may read a host's firmware again only after five minutes.


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    """Each test has a node of its own."""
    settings = metal3_controllers.real_settings() | {"NUM_NODES": 4, "DEVENV_CONTROLLERS": "bmo"}
    settings |= {"BMC_DRIVER": "redfish-virtualmedia", "TARGET_NODE_DISK": 50, "VM_DATA_DISKS": "50G"}
    with widgets.small_lab(tmp_path_factory.mktemp("hardware"), **settings) as lab:
        lab.up()
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def patch(lab, kind, name, **spec):
    lab.kubectl("patch", kind, name, "--type=merge", f"--patch={json.dumps({'spec': spec})}")


def status_once(lab, kind, name, condition):
    def probe():
        status = lab.objects(kind, name).get("status", {})
        return status if condition(status) else None

    return eventually(probe, PATIENCE, pause=1)


def is_available(status):
    return status["provisioning"]["state"] == "available" and status["poweredOn"] and not status.get("errorType")


def test_a_host_recovers_from_raid_that_does_not_fit_and_blames_nothing_else(lab):
    def ask_for(gibibytes):
        patch(lab, "bmh", "node-0", raid={"hardwareRAIDVolumes": [{"level": "1", "sizeGibibytes": gibibytes}]})

    ask_for(500)
    failed = status_once(lab, "bmh", "node-0", lambda status: status.get("errorType"))
    assert failed["errorType"] == "preparation error"
    assert "failed to find matching physical disks" in failed["errorMessage"]
    patch(lab, "bmh", "node-0", raid=None)
    status_once(lab, "bmh", "node-0", is_available)
    ask_for(20)
    (volume,) = eventually(lambda: lab.ironic().get_node("metal3~node-0").raid_config.get("logical_disks"), PATIENCE, 1)
    assert (volume["raid_level"], volume["size_gb"]) == ("1", 20)
    status_once(lab, "bmh", "node-0", is_available)
    assert "PowerOn operation failed" not in lab.kubectl("get", "events").stdout


def test_host_firmware_components_are_updated(lab):
    names = {"bios": "bios-2.1.0.bin", "bmc": "bmc-7.3.bin"}
    for name in names.values():
        (lab.working_dir / "ironic/html/images" / name).write_text("firmware")
    updates = [{"component": component, "url": f"{IMAGES}/{name}"} for component, name in names.items()]
    patch(lab, "hostfirmwarecomponents", "node-1", updates=updates)

    def has_new_versions(status):
        return {one["component"]: one["currentVersion"] for one in status["components"]} == {
            "bios": "2.1.0",
            "bmc": "7.3",
        }

    status_once(lab, "hostfirmwarecomponents", "node-1", has_new_versions)
    status_once(lab, "bmh", "node-1", is_available)


def test_host_firmware_settings_follow_their_schema(lab):
    def conditions(status):
        return {condition["type"]: condition["status"] for condition in status["conditions"]}

    patch(lab, "hostfirmwaresettings", "node-2", settings={"BootRetryCount": 11})
    status_once(lab, "hostfirmwaresettings", "node-2", lambda status: conditions(status)["Valid"] == "False")
    wanted = {"BootRetryCount": "7", "EmbeddedSata": "Ahci"}
    patch(lab, "hostfirmwaresettings", "node-2", settings=wanted | {"BootRetryCount": 7})
    done = status_once(
        lab, "hostfirmwaresettings", "node-2", lambda status: status["settings"]["EmbeddedSata"] == "Ahci"
    )
    assert {name: done["settings"][name] for name in wanted} == wanted
    status_once(lab, "bmh", "node-2", is_available)


def test_a_hint_that_matches_no_disk_fails_the_host_with_the_agents_error(lab):
    image = {"url": f"{IMAGES}/test-image.qcow2", "checksum": f"{IMAGES}/test-image.qcow2.sha256sum"}
    hints = {"deviceName": None, "serialNumber": "no-such-disk"}
    patch(lab, "bmh", "node-3", rootDeviceHints=hints, image=image | {"checksumType": "sha256"})
    failed = status_once(lab, "bmh", "node-3", lambda status: status.get("errorType"))
    assert "No suitable device was found" in failed["errorMessage"]
