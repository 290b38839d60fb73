"""The README's two commands, run by an ordinary user in a fresh clone."""

import base64
import os
import subprocess

import psutil
import pytest

from devenv.backends import packages
from tests.support import leftovers
from tests.support.labs import changed_steps, eventually, states, warm_cache
from tests.support.newcomer import APT, newcomer

FOR_VMS = packages.needs(["git", "vms", "bindings", "boot", "nat", "tpm"])
NOT_FOR_FAKE_NODES = "sudo", "cc", "ip", *(proof for need in FOR_VMS for proof in need.proofs if "/" not in proof)


@pytest.fixture(scope="module")
def without_sudo():
    with newcomer(warm_cache(), sudo=False) as user:
        yield user


def test_vms_without_sudo(without_sudo):
    a_labs_life(without_sudo, without_sudo.lab("e2e", ["sudo"], NODE_0_VM_TPM_EMULATOR="true"), provisions_and_resets)


@pytest.mark.matrix
def test_vms_with_sudo_and_an_empty_cache_and_no_apt():
    warm_cache()  # For the packages.
    with newcomer([]) as user:
        a_labs_life(user, user.lab("e2e", APT, NODE_2_BOOT_MODE="legacy", DEVENV_ROOTLESS="false"), grows_and_shrinks)


def test_fake_nodes_without_sudo_or_any_system_package(without_sudo):
    lab = without_sudo.lab("fake", NOT_FOR_FAKE_NODES, NODES_PLATFORM="fake", BMC_DRIVER="redfish-virtualmedia")
    with lab:
        assert lab.up()["ready"]
        lab.run("provision", "host", "node-0")
        assert states(lab.json("status")) == {"node-0": "active", "node-1": "available"}
        assert lab.inside("id", "-u") == f"{without_sudo.uid}\n"
        lab.reboot()
        assert states(lab.up())["node-0"] == "active"
        lab.ledger.unlink()
    lab.assert_no_sandbox()
    assert not lab.working_dir.exists()


def provisions_and_resets(lab):
    lab.run("provision", "host", "node-1")
    eventually(lambda: "DEVENV-SSH-STARTED" in lab.run("console", "node-1").stdout, 300, pause=3)
    assert "/dev/sda3 / " in lab.run("ssh", "node-1", "--", "cat", "/proc/mounts").stdout
    assert set(states(lab.json("reset")).values()) == {"available"}


def a_labs_life(user, lab, more):
    lab.environment["SSH_KEY"] = str(key := user.home / "key")
    become = user.command[:-1]
    subprocess.run([*become, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    with leftovers.adopting_orphans():
        before = leftovers.snapshot(lab)
        try:
            comes_up(lab, user)
            assert len(leftovers.snapshot(lab)["namespaces"] - before["namespaces"]) >= 3
            answers_its_clients(lab)
            changes_nothing_the_second_time(lab, user)
            more(lab)
            has_nothing_of_roots(user)
        except BaseException:
            print(lab.run("logs", status=None).stdout)
            raise
        finally:
            lab.run("down")
        leftovers.assert_none(lab, before)
        has_nothing_of_roots(user)
        assert {path.name for path in lab.working_dir.iterdir()} == {".devenv-lab", "certs", "ironic", "logs"}
        lab.run("down", "--purge")
        assert not lab.working_dir.exists()
        assert not lab.ledger.parent.exists()


def comes_up(lab, user):
    report = lab.up("--isolated")
    assert report["ready"]
    assert states(report) == {"node-0": "available", "node-1": "available"}
    assert any("enrolls the nodes in Ironic itself" in warning for warning in report["warnings"])
    has_root = not lab.sandbox().is_rootless
    assert user.sudo_log is None or user.sudo_calls() == has_root == ("DEVENV_ROOTLESS" in lab.settings)
    owners = {service["name"]: psutil.Process(service["pid"]).uids().real for service in report["services"]}
    assert {name for name, uid in owners.items() if uid != user.uid} == ({"libvirtd", "portal"} if has_root else set())
    assert "Starting ironic-python-agent" in lab.run("console", "node-0").stdout


def answers_its_clients(lab):
    hosts = lab.objects("baremetalhosts")["items"]
    assert [host["spec"]["bmc"]["address"].partition(":")[0] for host in hosts] == ["ipmi", "redfish+https"]
    assert all("status" not in host for host in hosts)
    assert base64.b64decode(lab.objects("secret", "node-1-bmc-secret")["data"]["password"]) == b"password"

    ironic = lab.ironic()
    for host in hosts:
        node = ironic.get_node(host["metadata"]["name"])
        inventory = ironic.get_node_inventory(node)["inventory"]
        assert node.provision_state == "available"
        assert {nic["name"]: nic["mac_address"] for nic in inventory["interfaces"]}["enp1s0"] == host["spec"][
            "bootMACAddress"
        ]
        assert [(disk["name"], disk["size"]) for disk in inventory["disks"]] == [("/dev/sda", 50 * 2**30)]
        assert inventory["memory"]["physical_mb"] == 1024
    assert lab.run("logs", "ironic").stdout.count("cleaning complete") == 2
    ironic.set_node_boot_device("node-0", "pxe", persistent=True)  # Over IPMI, with the VM running.


def changes_nothing_the_second_time(lab, user):
    pids = lab.pids()
    assert lab.json("plan")["changes"] == []
    assert changed_steps(lab.up()) == set()
    assert lab.pids() == pids
    assert "FAIL" not in lab.run("verify").stdout
    assert user.sudo_log is None or user.sudo_calls() <= 1


def grows_and_shrinks(lab):
    def first_two():
        ironic, names = lab.ironic(), ("node-0", "node-1")
        return (
            [(node.id, node.provision_updated_at) for node in map(ironic.get_node, names)],
            [lab.objects("baremetalhost", name)["metadata"]["resourceVersion"] for name in names],
            [lab.inside("virsh", "domid", domain) for domain in ("node_0", "node_1")],
            lab.pids(),
        )

    before = first_two()
    assert states(lab.up("--nodes", "3")) == dict.fromkeys(["node-0", "node-1", "node-2"], "available")
    assert lab.ironic().get_node("node-2").boot_interface == "redfish-virtual-media"
    assert lab.ironic().get_node_inventory("node-2")["inventory"]["boot"]["current_boot_mode"] == "bios"
    assert first_two() == before

    assert set(states(lab.up("--nodes", "2"))) == {node.name for node in lab.ironic().nodes()} == {"node-0", "node-1"}
    assert len(lab.objects("baremetalhosts,secrets")["items"]) == 4
    assert {path.name for path in (lab.working_dir / "pool").iterdir()} == {"node_0.qcow2", "node_1.qcow2"}
    assert first_two() == before


def has_nothing_of_roots(user):
    lab_files = [path for path in user.home.rglob("*") if path.suffix != ".sh"]  # The test writes the config file.
    assert [path for path in lab_files if os.lstat(path).st_uid != user.uid] == []
