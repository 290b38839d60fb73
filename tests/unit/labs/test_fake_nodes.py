"""A lab of fake nodes before it runs: its settings, its plan and its files."""

import json
import subprocess
import sys
from ipaddress import ip_network

import pytest

from devenv.config import restore
from devenv.config.values import MAX_NODES
from devenv.fake.config import SimulatorConfig
from devenv.model.fake import REPORTED_ADDRESSES, simulated
from devenv.model.lab import LabSpec
from tests.support.labs import Lab

POOLS = ("provisioning", "externalv4", "externalv6")


def settings_of(nodes, **more):
    return restore({"NODES_PLATFORM": "fake", "NUM_NODES": str(nodes), "IP_STACK": "v4v6", **more}, {})


def pool_of(settings, name):
    return tuple(getattr(settings, f"ipam_{name}_pool_range_{end}") for end in ("start", "end"))


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, NODES_PLATFORM="fake")


@pytest.mark.parametrize("nodes", [1, 100, 101, MAX_NODES])
@pytest.mark.parametrize("provisioning", ["172.22.0.0/24", "fd00:1::/64"])
def test_each_pool_has_an_address_for_every_node(nodes, provisioning):
    settings = settings_of(nodes, BARE_METAL_PROVISIONER_NETWORK=provisioning)
    pools = [pool_of(settings, name) for name in POOLS]
    assert [first.version for first, _ in pools] == [ip_network(provisioning).version, 4, 6]
    spans = sorted((int(first), int(last)) for first, last in pools)
    assert all(last - first + 1 >= nodes for first, last in spans)
    assert spans[0][1] < spans[1][0]
    assert spans[1][1] < spans[2][0]
    assert not any(end in REPORTED_ADDRESSES for pool in pools for end in pool)


def test_a_pool_that_the_user_chose_stays():
    settings = settings_of(500, IPAM_EXTERNALV4_POOL_RANGE_START="192.168.111.150")
    assert list(map(str, pool_of(settings, "externalv4"))) == ["192.168.111.150", "192.168.111.200"]


def test_a_node_keeps_its_addresses_as_the_lab_grows():
    small, large = (LabSpec(settings_of(nodes), "small", "qemu") for nodes in (2, 300))
    assert simulated(small, small.nodes[1]) == simulated(large, large.nodes[1])
    addresses = [nic.ip for node in large.nodes for nic in simulated(large, node).nics]
    assert len(set(addresses)) == 600


def test_the_plan_has_no_vms_and_builds_no_agent(lab):
    steps = {change["step"] for change in lab.json("plan")["changes"]}
    assert {"links", "images", "bmcs", "hosts"} <= steps
    assert not steps & {"libvirt", "networks", "vms", "dhcp", "agent", "disk-images"}


def test_libvirt_is_never_imported(lab):
    argv = [sys.executable, "-X", "importtime", "-m", "devenv", "plan"]
    imports = subprocess.run(argv, env=lab.environment, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "devenv.components.nodes.fake" in modules
    assert "libvirt" not in modules


def test_the_simulator_can_read_what_render_writes(lab):
    lab.set(BMC_PASSWORD="""a "b" $c""", FAKE_IPA_MIN_BOOT_TIME=3, FAKE_IPA_MAX_BOOT_TIME=7)
    lab.run("render", "out")
    config = SimulatorConfig.load(lab.folder / "out/services/simulator/config.json")
    inventory = json.loads((lab.folder / "out/ironic_nodes.json").read_text())["nodes"]
    assert (config.password, config.min_boot_seconds, config.max_boot_seconds) == ("""a "b" $c""", 3, 7)
    assert [node.nics[0].mac for node in config.nodes] == [node["ports"][0]["address"] for node in inventory]


@pytest.mark.parametrize(
    ("name", "value"), [("BMC_DRIVER", "ipmi"), ("BMC_DRIVER", "mixed"), ("NODE_1_BMC_PASSWORD", "another")]
)
def test_what_the_simulator_cannot_serve_is_refused_before_anything_is_made(lab, name, value):
    lab.set(**{name: value})
    assert name in lab.run("up", status=2).stderr
    assert not lab.working_dir.exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["node-0", "on-fire"], "bmc-down"),
        (["node-0", "bmc-down", "--for", "soon"], "not a duration"),
        (["node-0", "bmc-down", "--for", "0s"], "not a duration"),
        (["node-0", "bmc-down", "--times", "0"], "--times"),
    ],
)
def test_a_fault_that_makes_no_sense_is_refused(lab, arguments, complaint):
    assert complaint in lab.run("fault", "add", *arguments, status=2).stderr
