"""A release builds a lab, and the code under test takes it over, through its command line alone."""

import json
import secrets
import subprocess

import pytest

from devenv.fake.control import SimulatorControl
from tests.support import leftovers, metal3_controllers, releases, widgets
from tests.support.crashing import KEPT
from tests.support.labs import changed_steps, eventually, states
from tests.support.workload import lab_with_key, real_settings, with_clusterctl

PROVISIONED = {"node-0": "active", "node-1": "available"}
SECRETS = ("certs", "ironic/auth")
REPORTS = ("status", "list", "plan", "env", "doctor", "doctor node-1", "fault list")
PLATFORMS = ["fake", pytest.param("libvirt", marks=pytest.mark.matrix)]


@pytest.fixture
def lab(tmp_path):
    """Not yet up. Its name is its own on this machine, so that its leftovers are known from other labs'."""
    with leftovers.adopting_orphans(), lab_with_key(tmp_path, f"old-{secrets.token_hex(4)}") as lab:
        lab.machine_before = leftovers.snapshot(lab)
        yield lab


def provision(lab, release, platform):
    """Returns the report of the release's `up`."""
    lab.set(NODES_PLATFORM=platform)
    released = release.at(lab)
    report = released.up()
    released.run("provision", "host", "node-0")
    lab.kubectl("create", "configmap", "mine")
    if platform == "fake":  # The simulator saves its state a moment later.
        eventually(lambda: any(simulated_images(lab).values()))
    return report


def simulated_images(lab):
    saved = json.loads((lab.working_dir / "services/simulator/state.json").read_text())
    return {uuid: node.get("has_image") for uuid, node in saved["nodes"].items()}


def credentials(lab):
    return {path: path.read_bytes() for name in SECRETS for path in (lab.working_dir / name).rglob("*.*")}


def belongings(lab):
    """All that a user would miss."""
    status, variables = lab.json("status"), lab.json("env")
    hosts = lab.objects("baremetalhosts,secrets,configmaps")["items"]
    found = {
        "endpoints": status["endpoints"],
        "hosts": [(node["name"], node["bmc"], node["mac"], node["state"]) for node in status["nodes"]],
        "login": (variables["IRONIC_USERNAME"], variables["IRONIC_PASSWORD"]),
        "credentials": credentials(lab),
        "nodes": {
            node.name: (node.id, node.provision_state, node.provision_updated_at, node.instance_info)
            for node in lab.ironic().nodes(details=True)
        },
        "objects": {(item["kind"], item["metadata"]["name"]): item["metadata"]["uid"] for item in hosts},
    }
    if lab.settings["NODES_PLATFORM"] == "fake":
        return found | {"disks": simulated_images(lab)}
    disks = (lab.working_dir / "pool").iterdir()
    return found | {"disks": {disk.name: (disk.stat().st_ino, first_sector(lab, disk)) for disk in disks}}


def first_sector(lab, disk):
    copy = lab.folder / "sector"
    subprocess.run(["qemu-img", "dd", "-U", "bs=512", "count=1", f"if={disk}", f"of={copy}"], check=True)
    return copy.read_bytes()


def report_fields(lab):
    return {field for command in REPORTS for field in releases.fields(report_of(lab, command), command)}


def report_of(lab, command):
    return json.loads(lab.run(*command.split(), "--json", status=None).stdout)


def assert_reports_as_much(report, released):
    assert releases.fields(released) - releases.fields(report) == set()
    assert releases.step_names(released) - releases.step_names(report) == set()


def assert_down_leaves_nothing(lab):
    kept = credentials(lab)
    lab.run("down")
    leftovers.assert_none(lab, lab.machine_before)
    assert {resource["kind"] for resource in lab.resources()} <= set(KEPT)
    assert {path.name for path in lab.working_dir.iterdir()} == {".devenv-lab", "certs", "ironic", "logs"}
    assert credentials(lab) == kept
    lab.run("down", "--purge")
    assert not lab.working_dir.exists()
    assert not lab.ledger.parent.exists()


@pytest.mark.parametrize("is_rebooted", [False, True], ids=["running", "rebooted"])
@pytest.mark.parametrize("platform", PLATFORMS)
def test_status_up_and_down_lose_nothing(release, lab, platform, is_rebooted):
    released_report = provision(lab, release, platform)
    before = belongings(release.at(lab))
    if is_rebooted:
        release.at(lab).reboot()

    status = lab.json("status")
    assert status["ready"] != is_rebooted
    assert status["services"] == release.at(lab).json("status")["services"]
    if not is_rebooted:
        assert belongings(lab) == before

    report = lab.up()
    assert (report["ready"], states(report)) == (True, PROVISIONED)
    assert_reports_as_much(report, released_report)
    assert belongings(lab) == before
    assert changed_steps(lab.up()) == set()
    assert lab.run("verify").stdout.startswith("OK - ")
    assert_down_leaves_nothing(lab)


def test_after_a_reboot_down_needs_no_up_first(release, lab):
    provision(lab, release, "fake")
    release.at(lab).reboot()
    assert_down_leaves_nothing(lab)


def test_a_running_lab_is_reported_controlled_and_removed_with_no_up_first(release, lab):
    provision(lab, release, "fake")
    release.at(lab).run("fault", "add", "node-1", "clean-fails", "--for", "1h", "--times", "2")
    released = report_fields(release.at(lab))
    assert {"fault list.faults[].times_left: number", "doctor node-1.links[].evidence"} <= released
    assert released - report_fields(lab) == set()

    control = SimulatorControl(lab.run_folder() / "simulator.sock")
    assert control.power_states() == {node["name"]: node["power"] for node in lab.json("status")["nodes"]}
    assert [(fault.node, fault.kind) for fault in control.clear_faults()] == [("node-1", "clean-fails")]
    lab.run("deprovision", "host", "node-0")
    assert states(lab.json("status"))["node-0"] == "available"
    assert_down_leaves_nothing(lab)


def test_a_labs_controller_stays(release, lab, widget_binary):
    lab.set(NODES_PLATFORM="fake", NUM_NODES=0, DEVENV_CONTROLLERS="bmo")
    lab.set(BMO_BINARY=widget_binary, BMOPATH=widgets.WIDGET)
    lab.environment |= widgets.go_environment()
    released = release.at(lab).up()
    widgets.assert_webhooks_work(lab, "before")
    assert releases.fields(released["controllers"]) - releases.fields(lab.json("status")["controllers"]) == set()

    report = lab.up()
    assert (report["ready"], [controller["name"] for controller in report["controllers"]]) == (True, ["bmo"])
    assert_reports_as_much(report, released)
    widgets.assert_webhooks_work(lab, "after")
    assert {item["metadata"]["name"] for item in lab.objects("widgets")["items"]} == {"before", "after"}
    assert_down_leaves_nothing(lab)


@pytest.mark.matrix
@pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)
def test_a_cluster_of_the_release_keeps_its_machines_and_can_pivot(release, lab):
    def machines():
        kubeconfig = lab.json("status")["management"]["kubeconfig"]
        return lab.kubectl("get", "machines,machinesets", "-oname", kubeconfig=kubeconfig).stdout.split()

    with_clusterctl(lab).set(NODES_PLATFORM="fake", NUM_NODES=3, **real_settings())
    release.at(lab).up()
    release.at(lab).run("provision", "cluster")
    before = machines()
    assert len(before) == 3

    lab.up()
    assert "its Machines keep their user" in lab.run("provision", "cluster").stderr
    assert lab.json("pivot")["management"]["place"] == "second"
    lab.run("verify", "--cluster")
    assert machines() == before
    assert_down_leaves_nothing(lab)


@pytest.mark.matrix
def test_a_running_lab_of_the_release_can_be_saved_restored_and_reset(release, lab):
    provision(lab, release, "fake")
    before = belongings(release.at(lab))
    lab.run("snapshot", "save", "old")
    assert "`up` has not saved it" in lab.run("reset").stderr
    assert not any(simulated_images(lab).values())
    lab.run("snapshot", "restore", "old")
    assert belongings(lab) | {"nodes": None} == before | {"nodes": None}  # A restore moves the nodes' times.
