"""Labs whose VMs stay off, so that many things can happen to them quickly."""

import contextlib
import gzip
import signal
import subprocess

import psutil
import pytest
import yaml

from tests.support.labs import SHARED, Lab, as_root, changed_steps, eventually, needs_shared
from tests.support.sharing import shared_fixtures

pytestmark = pytest.mark.matrix

AWKWARD_FOLDER = """my lab's "$HOME" #1, 100% & <more>"""


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recovery")
    with Lab(folder, SKIP_APPLY_BMH="true", WORKING_DIR=folder / AWKWARD_FOLDER, NAMESPACE="elsewhere") as lab:
        lab.working_dir = folder / AWKWARD_FOLDER
        lab.up()
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def kill(pid):
    as_root("sh", "-c", f"kill -KILL {pid}")


def disks(lab):
    return {path.name: path.stat().st_ino for path in (lab.working_dir / "pool").iterdir()}


def test_skip_apply_bmh_writes_the_hosts_and_applies_none(lab):
    assert lab.objects("baremetalhosts")["items"] == list(lab.ironic().nodes()) == []
    lab.kubectl("apply", "--dry-run=server", "-f", "-", stdin=(lab.working_dir / "bmhosts_crs.yaml").read_text())
    assert lab.objects("namespace", "elsewhere")
    lab.kubectl("get", "namespace", "metal3", status=1)


def test_exec_passes_on_the_status_and_the_labs_tools(lab):
    assert "node_1" in lab.inside("virsh", "list", "--all")
    assert lab.inside("kubectl", "get", "--raw", "/readyz") == "ok"
    lab.inside("sh", "-c", "exit 7", status=7)
    lab.inside("no-such-program", status=127)


def test_secrets_are_private_and_in_no_log(lab):
    password = lab.json("env")["IRONIC_PASSWORD"]
    assert password not in lab.run("logs", "--lines", "100000").stdout
    small = [path for path in lab.working_dir.rglob("*") if path.is_file() and path.stat().st_size < 2**20]
    secret = [path for path in small if any(word in path.read_bytes() for word in (password.encode(), b"PRIVATE KEY"))]
    assert len(secret) > 5
    assert [path for path in secret if path.stat().st_mode & 0o077] == []


def test_a_second_lab_runs_beside_the_first(lab):
    before = lab.pids()
    with Lab(lab.folder, "other", NUM_NODES=0) as other:
        assert other.up()["endpoints"] != lab.json("status")["endpoints"]
        assert [(one["lab"], one["state"]) for one in lab.json("list")["labs"]] == [
            ("other", "running"),
            ("test", "running"),
        ]
        other.kubectl("get", "namespace", "elsewhere", status=1)

        other.ledger.write_text("{ damaged")
        assert "is damaged" in other.run("status", status=1).stderr
        ironic = psutil.Process(lab.pids()["ironic"])
    assert not other.working_dir.exists()
    assert ironic.is_running()
    assert lab.pids() == before


def test_the_supervisor_restarts_each_killed_service(lab):
    before = lab.pids()
    for pid in before.values():
        kill(pid)
    eventually(lambda: all(pid not in (None, before[name]) for name, pid in lab.pids().items()))
    assert changed_steps(lab.up()) == set()


@pytest.mark.parametrize("service", ["vbmc-0", pytest.param("libvirtd", marks=pytest.mark.matrix)])
def test_up_restarts_a_frozen_part_of_the_vms(lab, service):
    before = lab.pids()
    with lab.suspended(service):
        assert lab.json("status")["problems"] == [f"{service} is frozen"]
        assert changed_steps(lab.up()) == {"restart"}
    assert {name for name, pid in lab.pids().items() if pid != before[name]} == {service}


def test_after_a_reboot_up_restores_the_lab_with_its_data(lab, monkeypatch):
    lab.kubectl("create", "configmap", "keepsake")
    lab.ironic().create_node(name="mine", driver="ipmi")
    before = disks(lab)
    lab.reboot()

    status = lab.json("status")
    assert not status["ready"]
    assert {"name": "ironic", "running": False, "pid": None} in status["services"]
    monkeypatch.setitem(lab.environment, "SKIP_RETRIES", "true")
    assert "FAIL - every service runs: not running: " in lab.run("verify", status=1).stdout

    assert lab.up()["ready"]
    assert disks(lab) == before
    assert lab.objects("configmap", "keepsake")
    assert [node.name for node in lab.ironic().nodes()] == ["mine"]
    lab.ironic().delete_node("mine")


def test_the_kind_of_lab_cannot_change_while_it_is_up(lab):
    assert "Run `devenv down` first" in lab.run("up", "--platform", "fake", status=2).stderr


@needs_shared
def test_our_hosts_pass_the_real_crd_which_then_stays(lab):
    manifest = yaml.safe_load_all(gzip.decompress(next((SHARED / "upstream/manifests").glob("bmo-*")).read_bytes()))
    crd = next(item for item in manifest if item["metadata"]["name"] == "baremetalhosts.metal3.io")
    crd["spec"].pop("conversion", None)
    lab.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=yaml.safe_dump(crd))

    def accepted(text):
        done = lab.kubectl("apply", "--dry-run=server", "--validate=strict", "-f-", stdin=text, status=None)
        return done.returncode == 0

    variety = Lab(lab.folder, "variety", NUM_NODES=4, NODE_0_BOOT_MODE="legacy", NODE_1_BOOT_MODE="UEFISecureBoot")
    variety.set(NODE_3_BMC_DRIVER="redfish-uefihttp", NODE_3_VM_DISK_BUS="virtio", IP_STACK="v6")
    variety.run("render", "rendered")
    hosts = (lab.folder / "rendered/bmhosts_crs.yaml").read_text()
    eventually(lambda: not accepted(hosts.replace("bootMode: legacy", "bootMode: other")))
    assert accepted(hosts)
    assert changed_steps(lab.up()) == set()
    assert "hardwareProfile" in lab.kubectl("get", "crd", "baremetalhosts.metal3.io", "-o", "json").stdout


def test_one_command_at_a_time(lab):
    with lab.suspended("ironic"), lab.start("up") as first:  # So `up` has work to do when it is stopped.
        next(first.stderr)
        first.send_signal(signal.SIGSTOP)
        refusal = lab.run("down", status=None).stderr
        first.send_signal(signal.SIGCONT)
        first.communicate(timeout=300)
    assert f"(process {first.pid}) is changing lab test" in refusal
    assert first.returncode == 0


@pytest.mark.spoils_lab
def test_a_change_that_destroys_a_disk_needs_recreate(lab):
    before, root = disks(lab), lab.working_dir / "pool/node_1.qcow2"
    lab.set(NODE_0_VM_DATA_DISKS="1G")
    lab.up()
    assert before.items() < disks(lab).items()

    lab.set(NODE_0_VM_DATA_DISKS="2G")
    assert "node_0_vdb.img would be made anew" in lab.run("up", status=2).stderr
    assert (root.parent / "node_0_vdb.img").stat().st_size == 2**30
    lab.up("--recreate")
    assert (root.parent / "node_0_vdb.img").stat().st_size == 2 * 2**30

    partition_table = ["-c", "write -P 0x55 510 1", "-c", "write -P 0xaa 511 1"]
    subprocess.run(["qemu-io", *partition_table, root], check=True, capture_output=True)
    lab.set(SKIP_APPLY_BMH=None)
    assert "node-1 may hold a deployed system that Ironic does not know" in lab.run("up", status=2).stderr
    lab.reboot()
    assert "No node was touched" in lab.run("up", status=2).stderr
    assert lab.ironic().find_node("node-1") is None

    lab.set(NUM_NODES=1, SKIP_APPLY_BMH="true")
    assert "node_1.qcow2 holds a deployed system" in lab.run("up", status=2).stderr
    lab.up("--recreate")
    assert set(disks(lab)) == {"node_0.qcow2", "node_0_vdb.img"}
    assert "sushy-tools" not in lab.pids()
