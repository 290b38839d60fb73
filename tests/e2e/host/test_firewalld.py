"""Labs on a machine where firewalld runs."""

import pytest

from tests.support.host_labs import HostLab
from tests.support.labs import changed_steps, states

pytestmark = pytest.mark.matrix

# Docker keeps the name of a removed bridge in its own zone.
ZONES = "firewall-cmd --list-all-zones | sed '/^docker/,/^$/d'"
INTERFACES = ("provisioning", "ironicendpoint")


@pytest.fixture
def machine(start_machine):
    """One for each test, since a test removes a zone."""
    return start_machine("docker", firewalld=True)


def zones_of_interfaces(lab):
    return {lab.root(f"firewall-cmd --get-zone-of-interface={name}").strip() for name in INTERFACES}


def test_a_vm_boots_through_it_and_down_takes_the_rules_back(machine):
    with HostLab(machine, NUM_NODES=1) as lab:
        before, links = lab.root(ZONES), machine.snapshot()["links"]
        assert states(lab.up()) == {"node-0": "available"}
        assert zones_of_interfaces(lab) == {"libvirt"}
        lab.root("firewall-cmd --reload")
        assert zones_of_interfaces(lab) == {"libvirt"}
        assert changed_steps(lab.up()) == set()
        lab.run("down")
        assert (lab.root(ZONES), machine.snapshot()["links"]) == (before, links)


def test_a_host_without_libvirts_zone(machine):
    with HostLab(machine, NODES_PLATFORM="fake") as lab:
        lab.root("rm /usr/lib/firewalld/*/libvirt*.xml; firewall-cmd --reload")
        before = lab.root(ZONES)
        lab.up("--until", "configure")
        assert zones_of_interfaces(lab) == {"trusted"}
        rules = lab.root("firewall-cmd --zone=trusted --list-rich-rules | sort")
        lab.root("firewall-cmd --reload")
        assert "6385" in rules
        assert lab.root("firewall-cmd --zone=trusted --list-rich-rules | sort") == rules
        assert zones_of_interfaces(lab) == {"trusted"}
        lab.run("down")
        lab.root("firewall-cmd --reload")
        assert lab.root(ZONES) == before


def test_the_users_own_bridge_keeps_its_saved_zone(machine):
    settings = {"MANAGE_PRO_BRIDGE": "n", "BARE_METAL_PROVISIONER_INTERFACE": "provisioning"}
    with HostLab(machine, NODES_PLATFORM="fake", **settings) as lab:
        lab.root("ip link add provisioning up type bridge; ip address add 172.22.0.1/24 dev provisioning")
        lab.root("firewall-cmd --permanent --zone=internal --add-interface=provisioning; firewall-cmd --reload")
        before = lab.root(ZONES)
        lab.up("--until", "configure")
        assert lab.root("firewall-cmd --get-zone-of-interface=provisioning") == "libvirt\n"
        lab.run("down")
        lab.root("firewall-cmd --reload")
        assert lab.root(ZONES) == before


def test_the_rules_of_a_release_are_replaced_and_taken_back(release, machine):
    with HostLab(machine, NODES_PLATFORM="fake") as lab:
        before = lab.root(ZONES)
        release.at(lab).up("--until", "configure")
        lab.up("--until", "configure")
        lab.root("firewall-cmd --reload")
        assert zones_of_interfaces(lab) == {"libvirt"}
        lab.run("down")
        lab.root("firewall-cmd --reload")
        assert lab.root(ZONES) == before
