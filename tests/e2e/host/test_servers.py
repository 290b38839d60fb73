"""Real servers, played by the VMs of an embedded lab that is cabled to the host and knows nothing else of it."""

import json

import pytest

from tests.support.host_labs import HostLab
from tests.support.labs import changed_steps, eventually, states

pytestmark = pytest.mark.matrix

RACK = {"BARE_METAL_PROVISIONER_NETWORK": "10.72.0.0/24", "EXTERNAL_SUBNET_V4": "10.71.0.0/24", "NUM_NODES": 3}
CABLES = """
    ip link add boot0 type veth peer name boot1 netns {pid}
    ip link add bmc0 up type veth peer name bmc1 netns {pid}
    ip address add 10.71.0.5/24 dev bmc0
    nsenter --net=/proc/{pid}/ns/net ip link set boot1 master provisioning up
    nsenter --net=/proc/{pid}/ns/net ip link set bmc1 master external up
"""


@pytest.fixture
def rack(lab_machine):
    with HostLab(lab_machine("docker"), "rack", BOOTSTRAP_CLUSTER="embedded", DEVENV_ISOLATED="true", **RACK) as rack:
        services = {service["name"]: service["pid"] for service in rack.up("--until", "configure")["services"]}
        rack.root(CABLES.format(pid=services["sushy-tools"]))
        yield rack


def inventory(rack):
    """One server with Ironic's older keys, one in upstream's schema, and a third that is left out."""
    first, second, third = json.loads(rack.file(rack.json("env")["WORKING_DIR"] + "/ironic_nodes.json").read_text())[
        "nodes"
    ]
    account = {"ipmi_username": "admin", "ipmi_password": "password"}
    first |= {"name": "old", "driver_info": {"ipmi_address": "10.71.0.1", "ipmi_port": 6230, **account}}
    second |= {"name": "new", "boot_mode": "uefi", "root_device_hints": {"minSizeGigabytes": 20}}
    return [first, second], third["ports"][0]["address"]


def test_listed_servers_are_inspected_once_the_user_agrees_and_are_left_alone(rack, lab):
    def virsh(*arguments):
        return rack.run("exec", "--", "virsh", *arguments).stdout.split()

    servers, unlisted = inventory(rack)
    text, before = json.dumps({"nodes": servers}), lab.machine.snapshot()
    lab.file("/tmp/nodes.json").write_text(text.replace('"password": "password"', '"password": "wrong"'))
    lab.set(NODES_PLATFORM="baremetal", NODES_FILE="/tmp/nodes.json", PRO_IF="boot0", NUM_NODES=None)
    refusal = lab.run("up", status=2).stderr
    assert "it restarts old (ipmi://10.71.0.1:6230), and may wipe all its disks; its BMC answers" in refusal
    assert "the BMC of new answered 401" in refusal
    assert lab.machine.snapshot() == before
    assert "No server was touched" in lab.run("up", "--yes", status=1).stderr
    assert virsh("list", "--name") == []

    lab.file("/tmp/nodes.json").write_text(text)
    assert states(lab.up()) == {"old": "available", "new": "available"}
    assert lab.objects("bmh/new", "-n", "metal3")["spec"]["rootDeviceHints"] == {"minSizeGigabytes": 20}
    assert changed_steps(lab.up()) == set()

    lab.root("docker rm --force ironic; rm -r /opt/metal3-dev-env/services/ironic/databases")
    assert "old may hold a deployed system that Ironic does not know" in lab.run("up", status=2).stderr

    virsh("start", "node_2")
    eventually(lambda: f"{unlisted} ignored" in lab.run("logs", "dnsmasq").stdout, 200, pause=3)
    running = virsh("list")
    lab.run("down", "--purge")
    assert virsh("list") == running
    assert lab.file("/tmp/nodes.json").read_text() == text
    assert lab.machine.snapshot() == before
