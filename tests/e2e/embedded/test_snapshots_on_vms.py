"""Snapshots of VMs with every kind of BMC, a TPM and a data disk, as an ordinary user."""

import contextlib
import os
import secrets
import signal

import pytest

from tests.support import snapshots
from tests.support.labs import as_root, changed_steps, eventually, states, warm_cache
from tests.support.newcomer import newcomer
from tests.support.sharing import shared_fixtures

pytestmark = pytest.mark.matrix

BOOTED = "DEVENV-CONFIG-DRIVE-READ"
HARDWARE = {"NUM_NODES": 2, "NODE_1_BMC_DRIVER": "redfish-virtualmedia", "NODE_0_VM_TPM_EMULATOR": "true"}
USED = {"node-0": "active", "node-1": "available"}


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    """In its snapshot `used`, node-0 runs the test image and node-1 its agent."""
    with newcomer(warm_cache()) as user, user.lab("vms", NODE_0_VM_DATA_DISKS="1G:ext4", **HARDWARE) as lab:
        lab.up()
        lab.run("provision", "host", "node-0")
        eventually(lambda: BOOTED in console(lab), 300)
        lab.run("snapshot", "save", "used")
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def console(lab, node="node-0"):
    return lab.run("console", node).stdout


def assert_runs_without_a_boot(lab, boots):
    """A running kernel echoes what is typed on its console."""
    word = secrets.token_hex(8)
    as_root("sh", "-c", f"(echo {word}; sleep 3) > {lab.inside('virsh', 'ttyconsole', 'node_0').strip()}")
    assert word in console(lab)[-2000:]
    assert console(lab).count("DEVENV-TEST-IMAGE-UP") == boots


def firmware_files(lab):
    folder = lab.sandbox().places.state / "var-lib-libvirt"
    return as_root("find", folder / "qemu/nvram", folder / "swtpm", "-name", "*.fd", "-o", "-name", "*.permall").split()


def test_a_restored_vm_runs_what_it_ran_and_a_restored_agent_deploys(lab):
    lab.run("snapshot", "restore", "used")
    inspected, data_disk = snapshots.inspections(lab), lab.working_dir / "pool/node_0_vdb.img"
    lab.run("deprovision", "host", "node-0")
    lab.inside("virsh", "destroy", "node_0", status=None)
    with data_disk.open("r+b") as disk:
        superblock = disk.read(4096)
        disk.seek(0)
        disk.write(b"spoilt" * 600)
    boots, agents = console(lab).count("DEVENV-TEST-IMAGE-UP"), console(lab, "node-1").count("Starting ironic-python")

    lab.run("snapshot", "restore", "used")
    assert states(lab.json("status")) == USED
    assert_runs_without_a_boot(lab, boots)
    with data_disk.open("rb") as disk:
        assert disk.read(4096) == superblock
    assert changed_steps(lab.up()) == set()

    lab.run("provision", "host", "node-1")
    assert console(lab, "node-1").count("Starting ironic-python") == agents
    assert snapshots.inspections(lab) == inspected
    lab.ironic().set_node_power_state("node-0", "rebooting", wait=True)
    eventually(lambda: console(lab).count(BOOTED) > boots, 300)
    assert [path for path in lab.working_dir.rglob("*") if os.lstat(path).st_uid != lab.user.uid] == []


def test_a_vm_that_was_off_gets_its_firmware_variables_and_tpm_back(lab):
    lab.run("snapshot", "restore", "used")
    lab.ironic().set_node_power_state("node-0", "power off", wait=True)
    files = [name for name in firmware_files(lab) if "node_1" not in name]
    saved = as_root("sha256sum", *files)
    lab.run("snapshot", "save", "off")
    as_root("truncate", "--size=-1", *files)
    lab.run("snapshot", "restore", "off")
    assert (len(files), as_root("sha256sum", *files)) == (2, saved)
    assert [node["power"] for node in lab.json("status")["nodes"]] == ["off", "on"]
    lab.run("snapshot", "delete", "off")


def test_ten_snapshots_share_their_disks_and_leave_nothing_when_deleted(lab):
    lab.run("snapshot", "restore", "used")
    for node in USED:
        lab.ironic().set_node_power_state(node, "power off", wait=True)
    layers = lab.working_dir / "layers"
    before = snapshots.used_bytes(layers), snapshots.used_bytes(lab.working_dir / "snapshots")
    for number in range(10):
        lab.run("snapshot", "save", f"n{number}")
    assert snapshots.used_bytes(layers) < 2 * before[0]
    assert snapshots.used_bytes(lab.working_dir / "snapshots") < 1.2 * before[1]
    for number in range(9):
        lab.run("snapshot", "delete", f"n{number}")
    boots = console(lab).count(BOOTED)
    lab.run("snapshot", "restore", "n9")
    lab.ironic().set_node_power_state("node-0", "power on", wait=True)
    eventually(lambda: console(lab).count(BOOTED) > boots, 300)
    lab.run("snapshot", "delete", "n9")
    lab.run("snapshot", "restore", "used")
    assert (snapshots.used_bytes(layers), snapshots.used_bytes(lab.working_dir / "snapshots")) <= before


def test_vms_that_a_killed_save_has_stopped_run_on_after_up(lab):
    lab.run("snapshot", "restore", "used")
    boots = console(lab).count("DEVENV-TEST-IMAGE-UP")
    with lab.start("snapshot", "save", "half") as command:
        saved = lab.sandbox().places.state / "var-lib-libvirt/qemu/save"
        eventually(lambda: as_root("find", saved, "-name", "node_0.save"), pause=0.02)
        command.send_signal(signal.SIGKILL)
    eventually(lambda: "shut off" in lab.inside("virsh", "domstate", "node_0"))
    assert states(lab.up()) == USED
    assert_runs_without_a_boot(lab, boots)


def test_another_lab_goes_on_from_the_exported_file(lab):
    lab.run("snapshot", "export", "used", file := lab.folder / "used.snapshot")
    with lab.user.lab("copy") as copy:
        assert states(copy.up("--from", file)) == USED
        assert_runs_without_a_boot(copy, boots=0)
        assert str(lab.working_dir) not in copy.inside("virsh", "dumpxml", "node_0")
        copy.run("provision", "host", "node-1")
        assert changed_steps(copy.up()) == set()


def test_a_vm_whose_memory_qemu_refuses_boots_anew(lab):
    store = snapshots.store_of(lab)
    snapshot = store.load("used")
    snapshot.vms["node_0"].running = snapshot.vms["node_0"].running.replace("Nehalem", "Westmere")
    store.save("foreign", snapshot)
    for path in lab.working_dir.glob("snapshots/*.json"):
        os.chown(path, lab.user.uid, -1)
    boots = console(lab).count(BOOTED)
    assert "node-0 boots anew, because" in lab.run("snapshot", "restore", "foreign").stderr
    eventually(lambda: console(lab).count(BOOTED) > boots, 300)
    lab.run("snapshot", "delete", "foreign")


def test_reset_has_the_agents_running_again(lab):
    report = lab.json("reset")
    assert [(node["state"], node["power"]) for node in report["nodes"]] == [("available", "on")] * 2
    assert lab.up()["ready"]
