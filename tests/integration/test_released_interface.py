"""What a release offers without a running lab is still there. The release itself says what that is."""

import json
import re

import pytest

from tests.support import releases
from tests.support.labs import IPV6_ONLY, Lab

SHAPES = {
    "vms": {},
    "fake": {"NODES_PLATFORM": "fake"},
    "controllers": {"DEVENV_CONTROLLERS": "all"},
    "networks": {"DEVENV_ISOLATED": "false", "EXTERNAL_VLAN_ID": 3, "VM_TRUNK_VLANS": "10,20"},
    "ipv6": IPV6_ONLY,
    "ipxe": {"BUILD_IPXE": "true"},
}


@pytest.fixture
def lab(tmp_path):
    """Its cache is empty, so that its plan has the steps that fill the cache."""
    return Lab(tmp_path, DEVENV_CACHE_DIR=tmp_path / "cache")


def test_commands_and_flags(release, lab):
    released = releases.commands_and_flags(release.at(lab))
    assert {"up --until launch", "up --no-isolated alone", "fault add --for VALUE", "logs -n"} <= released
    assert released - releases.commands_and_flags(lab) == set()


def test_settings(release, lab):
    manual = (release.checkout / "docs/settings.md").read_text()
    names = {*release.at(lab).json("env"), *re.findall(r"`([A-Z][A-Z0-9_]+)`", manual)}
    names |= {f"NODE_0_{name}" for name in [*names, "MAC"]} | {"MY_NETWORK_SUBNET_V4", "MY_LOCAL_IMAGE"}
    released = releases.settings_among(release.at(lab), names)
    assert {"NUM_NODES", "GOPATH", "NODE_0_BOOT_MODE", "BMC_PASSWORD"} <= released < names
    assert released - releases.settings_among(lab, names) == set()


@pytest.mark.parametrize("command", ["plan", "env", "doctor", "list"])
def test_json_fields(release, lab, command):
    def fields(lab):
        return releases.fields(json.loads(lab.run(command, "--json", status=None).stdout))

    assert fields(release.at(lab)) - fields(lab) == set()


@pytest.mark.parametrize("shape", SHAPES)
def test_planned_steps(release, lab, shape):
    lab.set(**SHAPES[shape])
    lab.environment["DEVENV_CACHE_DIR"] = str(lab.folder / "empty-cache")  # A plan leaves out what is cached.
    released = releases.planned_steps(release.at(lab))
    assert "ironic" in released
    assert released - releases.planned_steps(lab) == set()


def test_simulator_control(release):
    released = releases.simulator_interface(release.python)
    assert {"power_states", "add_fault(kind) in place 2", "add_fault(times) is optional", "bmc-down"} <= released
    assert released - releases.simulator_interface() == set()
