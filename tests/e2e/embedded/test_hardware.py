"""Real VMs of every make: a covering handful here, and each BMC driver with each boot mode in the matrix."""

import contextlib
import ipaddress
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.labs import IPV6_ONLY, Lab, changed_steps, eventually, states
from tests.support.scenarios import SCENARIOS
from tests.support.sharing import shared_fixtures
from tests.support.twins import IMPATIENT_AGENT, Twin
from tests.support.workload import KEY, lab_with_key

GIB = 2**30
AGENT_PORT = 9999
CONNECT = """
import socket, sys
with socket.socket(socket.AF_INET6) as probe:
    probe.settimeout(8)
    sys.exit(probe.connect_ex(socket.getaddrinfo(sys.argv[1], sys.argv[2])[0][4]))
"""


def inventory(lab, node):
    return lab.ironic().get_node_inventory(node)["inventory"]


def disks(found):
    return {disk["name"]: disk["size"] // GIB for disk in found["disks"]}


def nics(found):
    return {nic["name"]: nic for nic in found["interfaces"]}


def leased(lab, network, *addresses):
    """The inventory may be older than a lease."""
    leases = lab.inside("virsh", "net-dhcp-leases", network)
    return all(address in leases for address in addresses)


def agent_answers(lab, mac, interface):
    """Over the link-local address that the guest derives from `mac`, through one of the lab's interfaces."""
    octets = bytes.fromhex(mac.replace(":", ""))
    identifier = bytes([octets[0] ^ 2, *octets[1:3], 0xFF, 0xFE, *octets[3:]])
    address = f"{ipaddress.IPv6Address(bytes.fromhex('fe80') + bytes(6) + identifier)}%{interface}"
    return (
        lab.run("exec", "--", sys.executable, "-I", "-c", CONNECT, address, str(AGENT_PORT), status=None).returncode
        == 0
    )


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    with lab_with_key(
        tmp_path_factory.mktemp("hardware"),
        IP_STACK="v4v6",
        EXTERNAL_SUBNET_V4="10.71.0.0/24",
        BARE_METAL_PROVISIONER_NETWORK="fd00:72::/64",
        EXTRA_NETWORK_NAMES="storage",
        STORAGE_NETWORK_SUBNET_V4="10.73.0.0/24",
        EXTERNAL_VLAN_ID=3,
        VM_TRUNK_VLANS="100,200",
        IRONIC_INSPECTOR_VLAN_INTERFACES="enp1s0.3,enp4s0.100,enp4s0.200,enp4s0.300",
        IRONIC_PASSWORD="it's a $ecret",
        BMC_PASSWORD='a "b" $c %d',
        IRONIC_KERNEL_PARAMS=IMPATIENT_AGENT,
        NODE_HOSTNAME_FORMAT="rack1-n%02d",
        TARGET_NODE_DISK=12,
        NODE_0_VM_DISK_BUS="sata",
        NODE_0_VM_NIC_MODEL="e1000e",
        NODE_0_VM_DATA_DISKS="1G:ext4,2G",
        NODE_0_VM_GUEST_AGENT="true",
        NODE_1_BMC_DRIVER="redfish-uefihttp",
        NODE_1_BOOT_MODE="UEFISecureBoot",
        NODE_1_VM_DISK_BUS="virtio",
        NODE_1_VM_EXTRADISKS="true",
        NODE_1_VM_TPM_EMULATOR="true",
        NODE_1_VM_TRUNK_VLANS="100",
        NODE_1_TARGET_NODE_MEMORY=1280,
    ) as lab:
        assert states(lab.up()) == {"node-0": "available", "node-1": "available"}
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def test_the_inventory_shows_the_configured_hardware(lab):
    first, second = inventory(lab, "node-0"), inventory(lab, "node-1")
    assert disks(first) == {"/dev/sda": 12, "/dev/vda": 1, "/dev/vdb": 2}
    assert disks(second) == {"/dev/vda": 12, "/dev/vdb": 8}
    assert [found["boot"]["current_boot_mode"] for found in (first, second)] == ["uefi", "uefi"]
    assert second["memory"]["physical_mb"] == 1280
    assert (nics(first)["enp1s0"]["driver"], nics(second)["enp1s0"]["driver"]) == ("e1000e", "virtio_net")
    assert nics(second)["enp1s0"]["ipv6_address"].startswith("fd00:72::")
    assert {"enp2s0", "enp3s0", "enp4s0"} < set(nics(second))
    eventually(lambda: leased(lab, "external", "10.71.0.21/24", "fd55::") and leased(lab, "storage", "10.73.0.21/24"))
    assert "<tpm model='tpm-tis'>" in lab.inside("virsh", "dumpxml", "node_1")


def test_a_formatted_data_disk_survives_cleaning(lab):
    def filesystem(volume):
        return lab.inside("blkid", "-p", "-o", "value", "-s", "TYPE", lab.working_dir / "pool" / volume, status=None)

    assert (filesystem("node_0_vdb.img"), filesystem("node_0_vdc.img")) == ("ext4\n", "")


def test_tagged_frames_on_the_first_nic_reach_the_external_network(lab):
    assert agent_answers(lab, nics(inventory(lab, "node-1"))["enp1s0"]["mac_address"], "external")


def test_the_trunk_carries_the_listed_vlans_only(lab):
    """Both guests have interfaces in VLANs 100, 200 and 300."""
    macs = [nics(inventory(lab, node))["enp4s0"]["mac_address"] for node in ("node-0", "node-1")]

    def reached(vlan):
        return [agent_answers(lab, mac, f"vlan{vlan}") for mac in macs]

    def interfaces():
        lines = [line.split(": ")[:2] for line in lab.inside("ip", "-oneline", "link").splitlines()]
        return {name: index for index, name in lines if name.startswith("vlan")}

    assert (reached(100), reached(200)) == ([True, True], [True, False])
    before = interfaces()
    assert set(before) == {"vlan100", "vlan200"}

    lab.set(VM_TRUNK_VLANS="100,300")
    assert changed_steps(lab.up()) == {"links", "vlans"}
    assert set(interfaces()) == {"vlan100", "vlan300"}
    assert interfaces()["vlan100"] == before["vlan100"]
    assert (reached(100), reached(300)) == ([True, True], [True, False])


@pytest.mark.spoils_lab
def test_fake_nodes_with_the_same_settings_are_alike_and_fail_alike(lab, tmp_path):
    """A handful of the scenarios. A failed deployment ends its VM's agent, so each VM has only one."""
    failures = {"node-0": "hint matches no disk", "node-1": "checksum is wrong"}

    def compare(node):
        for name in "inventory", *(["BIOS registry"] if node == "node-1" else []), failures[node]:
            SCENARIOS[name].compare(Twin(lab, node), Twin(fakes, node))

    with Lab(tmp_path, lab.name, **lab.settings, NODES_PLATFORM="fake") as fakes, ThreadPoolExecutor() as pool:
        fakes.set(NODE_0_BMC_DRIVER="redfish")
        fakes.up()
        list(pool.map(compare, failures))


@pytest.mark.spoils_lab
@pytest.mark.matrix
def test_a_vm_boots_the_test_image_and_comes_back(lab):
    lab.run("provision", "host", "node-0")
    assert states(lab.json("status"))["node-0"] == "active"
    eventually(lambda: "CONFIG-DRIVE" in lab.run("console", "node-0").stdout, 900, pause=5)
    booted = lab.run("console", "node-0").stdout.partition("DEVENV-TEST-IMAGE-UP")[2]
    assert KEY in booted.partition("user_data:")[2]
    assert "DEVENV-CONFIG-DRIVE-READ" in booted
    lab.run("deprovision", "host", "node-0")
    assert states(lab.json("status"))["node-0"] == "available"


def inspect(folder, family, *makes):
    """A lab with a node of each make, all of which must boot the way that they were told to."""
    settings = {f"NODE_{index}_{name}": value for index, make in enumerate(makes) for name, value in make.items()}
    with Lab(folder, NUM_NODES=len(makes), **settings, **(IPV6_ONLY if family == "ipv6" else {})) as lab:
        assert set(states(lab.up()).values()) == {"available"}
        for index, make in enumerate(makes):
            found = inventory(lab, f"node-{index}")
            assert found["boot"]["current_boot_mode"] == ("bios" if make["BOOT_MODE"] == "legacy" else "uefi")
            assert list(disks(found).values()) == [50]
            provisioning = min(found["interfaces"], key=lambda nic: nic["mac_address"])
            assert provisioning[f"{family}_address"].startswith("172.22.0." if family == "ipv4" else "fd2e:6f44:")
        eventually(lambda: leased(lab, "external", "192.168.111.20/" if family == "ipv4" else "fd55::"))


DRIVERS = ("ipmi", "redfish", "redfish-virtualmedia", "redfish-uefihttp")
REFUSED = {("redfish-uefihttp", "legacy"), ("ipmi", "UEFISecureBoot")}
# The other device models ride along, a few on each row.
MODELS = (
    {"VM_SCSI_MODEL": "lsilogic", "VM_NIC_MODEL": "e1000"},
    {"VM_NIC_MODEL": "rtl8139", "VM_RNG": "false"},
    {"VM_DISK_BUS": "sata"},
    {"VM_DISK_BUS": "virtio"},
)


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("family", "mode"),
    [("ipv4", "legacy"), ("ipv4", "UEFI"), ("ipv4", "UEFISecureBoot"), ("ipv6", "UEFI"), ("ipv6", "UEFISecureBoot")],
)
def test_every_driver(tmp_path, family, mode):
    drivers = [driver for driver in DRIVERS if (driver, mode) not in REFUSED]
    models = MODELS if family == "ipv4" and mode != "UEFISecureBoot" else [{}] * len(drivers)
    makes = [{"BMC_DRIVER": driver, "BOOT_MODE": mode, **model} for driver, model in zip(drivers, models, strict=False)]
    inspect(tmp_path, family, *makes)
