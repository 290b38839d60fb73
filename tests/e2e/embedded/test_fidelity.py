"""The whole table of scenarios, each on a VM and on a fake node. test_hardware.py runs a handful in `make check`."""

import pytest

from tests.support.labs import Lab
from tests.support.scenarios import SCENARIOS, SETTINGS
from tests.support.twins import Twin

pytestmark = pytest.mark.matrix

# Ironic would wait for minutes for a BMC to settle after an update.
SHORT_WAITS = """
[redfish]
firmware_update_status_interval = 5
firmware_update_validation_interval = 1
firmware_update_reboot_delay = 60
"""


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """The labs have one name, and so the same MAC addresses."""
    options = tmp_path_factory.mktemp("options") / "short-waits.conf"
    options.write_text(SHORT_WAITS)
    with (
        Lab(tmp_path_factory.mktemp("vm"), "twin", DEVENV_IRONIC_CONFIG=options, **SETTINGS) as vms,
        Lab(tmp_path_factory.mktemp("fake"), "twin", NODES_PLATFORM="fake", **SETTINGS) as fakes,
    ):
        vms.up()
        fakes.up()
        yield Twin(vms), Twin(fakes)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_vm_and_a_fake_node_end_alike(twins, name):
    vm, fake = twins
    with vm.restored(), fake.restored():
        SCENARIOS[name].compare(vm, fake)
