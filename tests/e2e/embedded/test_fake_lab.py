"""Fake nodes: how a lab of thirty grows, what Ironic learns of it, and each fault with its recovery."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ipaddress import ip_address

import pytest

from devenv.fake.kinds import FaultKind
from devenv.model.fake import REPORTED_ADDRESSES
from tests.support.labs import Lab, changed_steps, eventually, states
from tests.support.sharing import shared_fixtures

NODES = 30
PATIENCE = 400
SETTINGS = {
    "NODES_PLATFORM": "fake",
    "NODE_1_BMC_DRIVER": "redfish-virtualmedia",
    "NODE_2_BMC_DRIVER": "redfish-uefihttp",
    "NODE_3_BMC_DRIVER": "redfish-virtualmedia",
    "NODE_3_BOOT_MODE": "legacy",
    "NODE_4_TARGET_NODE_MEMORY": 8192,
    "NODE_4_VM_DATA_DISKS": "10G",
}
SHORT_TIMEOUTS = """
[conductor]
check_provision_state_interval = 5
inspect_wait_timeout = 60
[redfish]
connection_attempts = 1
read_timeout = 3
"""


class Host:
    """A node in Ironic. Each action returns the node as it is once Ironic has finished."""

    def __init__(self, lab, index):
        self.lab, self.name, self._ironic = lab, f"node-{index}", lab.ironic()

    @contextmanager
    def suffering(self, kind):
        self.lab.run("fault", "add", self.name, kind)
        yield
        self.lab.run("fault", "clear", self.name, kind)

    def move(self, verb):
        self._ironic.set_node_provision_state(self.name, verb)
        return eventually(self._at_rest, PATIENCE)

    def power_off(self):
        body = {"target": "power off", "timeout": 15}
        response = self._ironic.put(f"/nodes/{self.name}/states/power", json=body, microversion="1.81")
        assert response.ok, response.text
        return eventually(self._at_rest, PATIENCE)

    def deploy(self):
        image = "http://172.22.0.1/images/test-image.qcow2"
        self._ironic.update_node(
            self.name, instance_info={"image_source": image, "image_checksum": f"{image}.sha256sum"}
        )
        return self.move("active")

    def end_maintenance(self):
        self._ironic.unset_node_maintenance(self.name)

    def _at_rest(self):
        node = self._ironic.get_node(self.name)
        is_moving = node.target_provision_state and "failed" not in node.provision_state
        return None if is_moving or node.reservation or node.target_power_state else node


@contextmanager
def new_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("fake"), NUM_NODES=5, **SETTINGS) as lab:
        lab.up()
        lab.pids_when_small = lab.pids()
        lab.set(NUM_NODES=NODES)
        lab.growth = lab.run("up", "--json")
        lab.pids_when_grown = lab.pids()
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def test_thirty_nodes_are_available(lab):
    assert states(json.loads(lab.growth.stdout)) == {f"node-{index}": "available" for index in range(NODES)}
    assert all(node.inspection_finished_at for node in lab.ironic().nodes(details=True))
    assert "database is locked" not in lab.run("logs", "ironic").stdout


def test_growing_restarts_nothing(lab):
    assert lab.pids_when_grown == lab.pids_when_small
    assert not {"libvirtd", "dnsmasq", "sushy-tools"} & set(lab.pids_when_grown)


def test_progress_counts_the_nodes(lab):
    lines = [line for line in lab.growth.stderr.splitlines() if " hosts: " in line]
    assert any("5 available, 25 queued" in line for line in lines)
    assert not any("node-29" in line for line in lines)


def test_another_up_changes_nothing(lab):
    assert changed_steps(lab.up()) == set()


def test_inspection_finds_the_configured_hardware_and_distinct_addresses(lab):
    ironic = lab.ironic()
    inventories = [ironic.get_node_inventory(f"node-{index}")["inventory"] for index in range(NODES)]
    addresses = {ip_address(nic["ipv4_address"]) for inventory in inventories for nic in inventory["interfaces"]}
    assert len(addresses) == 2 * NODES
    assert all(address in REPORTED_ADDRESSES for address in addresses)
    assert [inventories[index]["memory"]["physical_mb"] == 8192 for index in (0, 4)] == [False, True]
    assert [disk["size"] >> 30 for disk in inventories[4]["disks"]] == [50, 10]


def test_a_node_is_deployed_and_given_back_across_a_crash_of_the_simulator(lab):
    host = Host(lab, 1)
    assert host.deploy().provision_state == "active"
    state = lab.working_dir / "services/simulator/state.json"
    eventually(lambda: '"has_image":true' in state.read_text())
    os.kill(old := lab.pids()["simulator"], signal.SIGKILL)
    eventually(lambda: lab.pids()["simulator"] not in (old, None))
    eventually(lambda: {node["power"] for node in lab.json("status")["nodes"]} == {"on"})
    assert host.move("deleted").provision_state == "available"


def test_faults_are_listed_until_they_end(lab):
    lab.run("fault", "add", "node-28", "bmc-down", "--for", "1s")
    lab.run("fault", "add", "29", "power-stuck", "--for", "1h", "--times", "2")

    def listed():
        return json.loads(lab.run("fault", "list", "--json").stdout)["faults"]

    eventually(lambda: len(listed()) == 1)
    (fault,) = listed()
    assert (fault["node"], fault["kind"], fault["times_left"]) == ("node-29", "power-stuck", 2)
    assert 3000 < fault["seconds_left"] < 3600
    assert "after 2 strikes" in lab.run("fault", "list").stdout
    assert any("devenv fault list" in warning for warning in lab.json("status")["warnings"])
    assert "has no node node-30" in lab.run("fault", "add", "node-30", "bmc-down", status=2).stderr
    lab.run("fault", "clear")
    assert listed() == []


def test_up_names_a_node_that_fails_and_tries_it_again_next_time(lab):
    Host(lab, 5).move("manage")
    lab.run("fault", "add", "node-5", "clean-fails", "--times", "1")
    errors = lab.run("up", status=1).stderr
    assert "node-5 is `clean failed`" in errors
    assert "injected fault: clean-fails" in errors
    assert lab.up()["ready"]


@pytest.mark.spoils_lab
def test_shrinking_removes_the_last_nodes_everywhere(lab):
    lab.set(NUM_NODES=NODES - 2)
    assert len(lab.up()["nodes"]) == len(list(lab.ironic().nodes())) == NODES - 2
    assert len(lab.objects("baremetalhosts")["items"]) == NODES - 2
    assert len(json.loads((lab.working_dir / "services/simulator/state.json").read_text())["nodes"]) == NODES - 2


def power_change(host, kind):
    with host.suffering(kind):
        failed = host.power_off()
    return failed, host.power_off()


def inspection(host, kind):
    host.move("manage")
    with host.suffering(kind):
        failed = host.move("inspect")
    host.move("inspect")
    return failed, host.move("provide")


def cleaning(host, kind):
    host.move("manage")
    with host.suffering(kind):
        failed = host.move("provide")
    host.end_maintenance()
    host.move("manage")
    return failed, host.move("provide")


def deployment(host, kind):
    with host.suffering(kind):
        failed = host.deploy()
    host.move("deleted")  # Or Ironic may find the agent's old failure, and take it for a new one.
    return failed, host.deploy()


# By fault: what is tried, the state and the error that it ends in, and the state once the fault is cleared.
FAULTS = {
    "bmc-down": (power_change, "available", "Redfish connection failed", "available"),
    "bmc-slow": (power_change, "available", "timed out", "available"),
    "bmc-unauthorized": (power_change, "available", "returned code 401", "available"),
    "power-stuck": (power_change, "available", "Failed to set node power state", "available"),
    "agent-silent": (inspection, "inspect failed", "Timeout reached while inspecting", "available"),
    "inspect-fails": (inspection, "inspect failed", "injected fault: inspect-fails", "available"),
    "clean-fails": (cleaning, "clean failed", "injected fault: clean-fails", "available"),
    "deploy-fails": (deployment, "deploy failed", "injected fault: deploy-fails", "active"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """All faults at once, each on a node of its own, since most of their time is Ironic's waiting."""
    with Lab(tmp_path_factory.mktemp("faults"), NODES_PLATFORM="fake", NUM_NODES=len(FAULTS)) as lab:
        lab.up()
        options = lab.folder / "short-timeouts.conf"
        options.write_text(SHORT_TIMEOUTS)
        lab.set(DEVENV_IRONIC_CONFIG=options)
        assert changed_steps(lab.up()) == {"ironic"}
        with ThreadPoolExecutor(len(FAULTS)) as pool:
            return {kind: pool.submit(FAULTS[kind][0], Host(lab, index), kind) for index, kind in enumerate(FAULTS)}


@pytest.mark.parametrize("kind", [kind.value for kind in FaultKind if kind is not FaultKind.NODE_NOT_READY])
def test_a_fault_shows_in_ironic_and_the_node_recovers_once_it_is_cleared(outcomes, kind):
    action, state, error, state_after = FAULTS[kind]
    failed, recovered = outcomes[kind].result()
    assert failed.provision_state == state
    assert error in failed.last_error
    assert (recovered.provision_state, recovered.last_error) == (state_after, None)
    if action is power_change:
        assert (failed.power_state, recovered.power_state) == ("power on", "power off")
