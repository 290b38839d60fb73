"""`up --until configure`: the host's networks, the VMs, their BMCs and the image server, with no cluster."""

import pytest
import yaml

from tests.support.host_labs import HostLab
from tests.support.labs import changed_steps

UPLINK = """
    ip link add uplink0 up type veth peer name uplink1
    ip address add 10.9.0.2/24 dev uplink0
    ip route add default via 10.9.0.1 metric 50
    ip netns add office
    ip link set uplink1 netns office
    ip -n office address add 10.9.0.1/24 dev uplink1
    ip -n office link set uplink1 up
    ip link add spare0 type veth peer name spare1
"""
PING = "curl -s -m5 http://10.9.0.1:1/ || test $? = 7"  # Refused, so the other end was reached.


def configure(lab):
    return changed_steps(lab.up("--until", "configure"))


@pytest.fixture
def uplink(lab):
    """An interface with a default route to a neighbour, and one that is down."""
    lab.root(UPLINK)
    yield
    lab.run("down")
    lab.root("ip link del uplink0; ip link del spare0; ip netns del office")


def test_it_gives_vms_and_bmcs_alone_and_keeps_a_second_lab_out(lab):
    before = lab.machine.snapshot()
    lab.set(NUM_NODES=2)
    configure(lab)
    assert lab.containers() == {"httpd-infra", "vbmc", "sushy-tools"}
    _, redfish = yaml.safe_load(lab.file(lab.json("env")["E2E_BMCS_CONF_FILE"]).read_text())
    assert (redfish["name"], redfish["ipAddress"]) == ("node_1", "172.22.0.253")
    address, account = redfish["address"].removeprefix("redfish+"), f"-u{redfish['user']}:{redfish['password']}"
    assert (lab.http_status(address, account), lab.http_status(address)) == (200, 401)

    for command in ("snapshot", "save", "one"), ("snapshot", "list"), ("reset",):
        assert "is a host lab (kind), which has no snapshots" in lab.run(*command, status=2).stderr

    second = HostLab(lab.machine, "second", WORKING_DIR="/opt/second")
    assert "already has a host lab: default" in second.run("up", status=2).stderr
    second.run("down")
    assert configure(lab) == set()

    lab.run("down")
    assert lab.machine.snapshot() == before


def test_the_hosts_interfaces_are_given_back_as_they_were(lab, uplink):
    before = lab.machine.snapshot()
    lab.set(INT_IF="uplink0", PRO_IF="spare0", DEVENV_BRIDGE_DEFAULT_ROUTE="true")
    configure(lab)
    during = lab.machine.snapshot()
    assert {"uplink0 external", "spare0 provisioning"} <= set(during["links"])
    assert "default via 10.9.0.1 dev external metric 50" in during["routes"]
    lab.root(PING)
    assert configure(lab) == set()

    lab.run("down")
    assert lab.machine.snapshot() == before
    assert "UP" not in lab.root("ip -brief link show spare0")
    lab.root(PING)


@pytest.mark.matrix
def test_the_users_own_bridges_are_used_and_stay(lab, uplink):
    lab.root("ip link add provisioning up type bridge; ip address add 172.22.0.1/24 dev provisioning")
    before = lab.machine.snapshot()
    try:
        lab.set(MANAGE_PRO_BRIDGE="n", BARE_METAL_PROVISIONER_INTERFACE="provisioning", NUM_NODES=1)
        lab.set(MANAGE_EXT_BRIDGE="n", EXT_IF="uplink0")
        configure(lab)
        during = lab.machine.snapshot()
        assert "external 192.168.111.1/24" in during["addresses"]
        assert "<forward mode='bridge'/>" in lab.root("virsh net-dumpxml external")
        assert any("-s 192.168.111.0/24 -o uplink0" in rule and "MASQUERADE" in rule for rule in during["firewall"])
        lab.run("down")
        assert lab.machine.snapshot() == before
    finally:
        lab.root("ip link del provisioning")


@pytest.mark.matrix
def test_vlans_have_their_switches(lab):
    before = lab.machine.snapshot()
    lab.set(NUM_NODES=1, VM_TRUNK_VLANS="100", EXTERNAL_VLAN_ID=3)
    configure(lab)
    assert {"trunk", "external-vlan"} <= {item["name"] for item in lab.json("status")["services"] if item["running"]}
    assert {"vlan100", "external-tagged provisioning", "external-plain external"} <= set(
        lab.machine.snapshot()["links"]
    )
    assert "LOWER_UP" in lab.root("ip link show vlan100")
    lab.run("down")
    assert lab.machine.snapshot() == before


@pytest.mark.matrix
def test_down_finds_the_lab_without_its_ledger(lab):
    before = lab.machine.snapshot()
    lab.set(NUM_NODES=1)
    configure(lab)
    lab.ledger.unlink()
    lab.run("down")
    assert lab.machine.snapshot() == before
