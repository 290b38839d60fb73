"""Snapshots and `reset`, on fake nodes without controllers."""

import contextlib
import json
import os
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import snapshots
from tests.support.labs import Lab, as_root, changed_steps, eventually, states, warm_cache
from tests.support.newcomer import newcomer
from tests.support.sharing import shared_fixtures
from tests.support.workload import nodes_with_an_image

FRESH, USED = {"node-0": "available", "node-1": "available"}, {"node-0": "active", "node-1": "available"}


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    """On a small disk of its own, with a snapshot `used`. The tests leave it in any state that a restore mends."""
    disk = tmp_path_factory.mktemp("disk")
    as_root("mount", "-t", "tmpfs", "-o", f"size=1g,uid={os.getuid()}", "tmpfs", disk)
    try:
        with Lab(disk, NODES_PLATFORM="fake") as lab:
            lab.up()
            lab.run("provision", "host", "node-0")
            lab.run("fault", "add", "node-1", "clean-fails", "--for", "1h")
            lab.kubectl("create", "configmap", "before")
            lab.run("snapshot", "save", "used")
            yield lab
    finally:
        as_root("umount", "--lazy", disk)


shared_lab, lab = shared_fixtures(new_lab)


def config_maps(lab):
    return {item["metadata"]["name"] for item in lab.objects("configmaps")["items"]}


def faults(lab):
    return json.loads(lab.run("fault", "list", "--json").stdout)["faults"]


def listed(lab):
    return {one["name"]: one for one in json.loads(lab.run("snapshot", "list", "--json").stdout)["snapshots"]}


def restore(lab, name):
    return json.loads(lab.run("snapshot", "restore", name, "--json").stdout)


def assert_used(lab, report):
    assert (report["ready"], states(report), nodes_with_an_image(lab)) == (True, USED, {"node-0"})
    assert config_maps(lab) == {"before"}
    (fault,) = faults(lab)
    assert (fault["kind"], 3000 < fault["seconds_left"] < 3600) == ("clean-fails", True)


def test_reset_and_restore_bring_back_every_part_under_the_same_ports_and_credentials(lab):
    shell, inspected = lab.run("env").stdout, snapshots.inspections(lab)
    kubeconfig = (lab.working_dir / "kubeconfig").read_text()

    mine = [lab.working_dir / name for name in ("kubeconfig-mine.yaml", "ironic/html/mine", "ironic/html/images/mine")]
    for path in mine:
        path.write_text("mine")

    report = lab.json("reset")
    assert (report["ready"], states(report), config_maps(lab), faults(lab)) == (True, FRESH, set(), [])
    lab.run("provision", "host", "node-1")
    lab.kubectl("create", "configmap", "since")
    assert snapshots.inspections(lab) == inspected
    assert None not in inspected.values()

    assert_used(lab, restore(lab, "used"))
    assert (lab.run("env").stdout, (lab.working_dir / "kubeconfig").read_text()) == (shell, kubeconfig)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert changed_steps(lab.up()) == set()


def test_two_labs_run_at_once_from_one_exported_file(lab, tmp_path):
    lab.run("snapshot", "export", "used", file := tmp_path / "used.snapshot")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with Lab(tmp_path, "one") as one, Lab(tmp_path, "two") as two, ThreadPoolExecutor() as pool:
        for copy, report in zip((one, two), pool.map(lambda it: it.up("--from", file), (one, two)), strict=True):
            assert_used(copy, report)
        one.run("deprovision", "host", "node-0")
        assert (states(one.json("status")), states(two.json("status"))) == (FRESH, USED)
        assert changed_steps(two.up("--from", file)) == set()
        assert str(lab.working_dir) not in str([node.driver_internal_info for node in two.ironic().nodes(details=True)])


def test_what_is_damaged_or_does_not_fit_is_refused_before_anything_changes(lab, tmp_path):
    store, pids = snapshots.store_of(lab), lab.pids()
    store.save("odd", used := store.load("used"))
    for field, value, complaint in [
        ("settings", used.settings | {"NUM_NODES": "3"}, "NUM_NODES was 3, and is 2 now"),
        ("kubernetes", "v1.99.0", "Kubernetes v1.99.0 wrote it"),
        ("ironic_schema", "0123456789ab", "a newer Ironic wrote its database"),
    ]:
        store.save("odd", used.model_copy(update={field: value}))
        assert complaint in lab.run("snapshot", "restore", "odd", status=2).stderr
    lab.run("snapshot", "delete", "odd")

    chunk = store.chunks.folder / min(used.chunks)
    chunk.write_bytes((content := chunk.read_bytes())[:-1])
    assert "does not match its checksum" in lab.run("snapshot", "restore", "used", status=2).stderr
    chunk.write_bytes(content)
    assert lab.pids() == pids

    lab.run("snapshot", "export", "used", file := tmp_path / "file")
    new = Lab(tmp_path, "new", NUM_NODES=5)
    assert "NUM_NODES was 2, and is 5 now" in new.run("up", "--from", file, status=2).stderr
    file.write_bytes(file.read_bytes()[:-2000])
    assert "cut short" in new.run("up", "--from", file, status=2).stderr
    assert not new.working_dir.exists()
    assert not new.ledger.parent.exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["snapshot", "save", "used"], "Pass --replace"),
        (["snapshot", "save", "../up"], "cannot name a snapshot"),
        (["snapshot", "restore", "other"], "It has used"),
        (["up", "--from", "used"], "is up already"),
        (["up", "--from", "other"], "neither a file nor a snapshot"),
    ],
)
def test_mistakes_are_named(lab, arguments, complaint):
    assert complaint in lab.run(*arguments, status=2).stderr


def killed_in(lab, function, *arguments):
    """The command dies as it calls the function."""
    module, _, name = function.partition(":")
    patch = f"import os, {module} as it; it.{name} = lambda *_, **__: os.kill(os.getpid(), 9)"
    lab.run_with(patch, *arguments, status=-signal.SIGKILL)


def test_a_save_that_is_killed_in_its_pause_leaves_the_lab_running_and_no_snapshot(lab):
    pids = lab.pids()
    killed_in(lab, "devenv.labs.embedded.snapshots.databases:nodes_in_mid_step", "snapshot", "save", "half")
    eventually(lambda: lab.json("status")["ready"], 10)
    assert (lab.pids(), set(listed(lab))) == (pids, {"used"})


@pytest.mark.matrix
@pytest.mark.parametrize(
    "function",
    [
        "devenv.backends.services:Services.kill",
        "devenv.labs.embedded.snapshots.state:make_folder",
        "devenv.labs.embedded.snapshots.restoring:Restoring._finish",
    ],
)
def test_a_restore_that_is_killed_is_finished_by_up(lab, function):
    lab.run("reset")
    killed_in(lab, function, "snapshot", "restore", "used")
    assert not lab.json("status")["ready"]
    assert "Run `devenv up`" in lab.run("provision", "host", "node-1", status=1).stderr
    assert "has not been finished" in lab.run("snapshot", "delete", "used", status=2).stderr
    assert_used(lab, lab.up())


def test_a_full_disk_fails_a_save_and_a_restore_and_harms_nothing(lab):
    pids, store = lab.pids(), snapshots.store_of(lab)
    free = os.statvfs(lab.folder)
    subprocess.run(["fallocate", "-l", str(free.f_bavail * free.f_frsize - 2**20), lab.folder / "filler"], check=True)
    try:
        for command in ("save", "other"), ("restore", "used"):
            assert "No space left" in lab.run("snapshot", *command, status=1).stderr
    finally:
        (lab.folder / "filler").unlink()
    assert (lab.pids(), lab.json("status")["ready"], set(listed(lab))) == (pids, True, {"used"})
    store.verify("used", store.load("used"))


@pytest.mark.matrix
def test_twenty_restores_leak_nothing(lab):
    restore(lab, "used")
    processes, files, space = snapshots.footprint(lab)
    for _ in range(20):
        assert restore(lab, "used")["ready"]
    after = snapshots.footprint(lab)
    assert after[:2] == (processes, files)
    assert after[2] <= space * 1.02


@pytest.mark.matrix
def test_a_week_old_snapshot_of_a_node_that_waits_for_its_agent_goes_on_where_it_was(lab):
    restore(lab, "used")
    lab.run("fault", "clear")
    lab.run("fault", "add", "node-1", "agent-silent", "--for", "10m")
    ironic = lab.ironic()
    ironic.set_node_provision_state("node-1", "manage", wait=True)
    ironic.set_node_power_state("node-1", "power off", wait=True)
    ironic.set_node_provision_state("node-1", "provide")
    eventually(lambda: ironic.get_node("node-1").provision_state == "clean wait")
    lab.run("snapshot", "save", "old")
    snapshots.backdate(lab, "old")

    assert states(restore(lab, "old"))["node-1"] == "clean wait"
    assert faults(lab)[0]["seconds_left"] > 400
    with pytest.raises(AssertionError):  # Ironic looks for timeouts every minute.
        eventually(lambda: ironic.get_node("node-1").provision_state != "clean wait", 70, pause=2)
    lab.run("fault", "clear")
    eventually(lambda: ironic.get_node("node-1").provision_state == "available")
    lab.run("snapshot", "delete", "old")


@pytest.mark.matrix
@pytest.mark.spoils_lab
def test_snapshots_outlast_a_reboot_and_down_but_not_a_purge(lab):
    endpoints = lab.json("status")["endpoints"]
    lab.reboot()
    assert_used(lab, restore(lab, "used"))
    lab.run("down")
    assert listed(lab)["used"]["own_bytes"] == listed(lab)["used"]["bytes"]
    assert "devenv up --from used" in lab.run("snapshot", "restore", "used", status=1).stderr
    with Lab(lab.folder, "sibling") as sibling:
        assert_used(sibling, sibling.up("--from", "used"))
    assert_used(lab, report := lab.up("--from", "used"))
    assert report["endpoints"] == endpoints
    lab.run("deprovision", "host", "node-0")
    assert_used(lab, lab.json("reset"))
    lab.run("down", "--purge")
    assert not lab.working_dir.exists()


@pytest.mark.matrix
@pytest.mark.spoils_lab
def test_reset_builds_a_lab_anew_once_if_it_has_grown(lab):
    lab.up("--nodes", "3")
    assert "NUM_NODES was 2, and is 3 now" in lab.run("reset").stderr
    assert (set(states(lab.json("status")).values()), config_maps(lab)) == ({"available"}, set())
    inspected = snapshots.inspections(lab)
    assert "built anew" not in lab.run("reset").stderr
    assert (len(inspected), snapshots.inspections(lab)) == (3, inspected)


@pytest.mark.matrix
def test_another_user_starts_from_the_exported_file(lab):
    with newcomer(warm_cache()) as user:
        lab.run("snapshot", "export", "used", file := user.home / "used.snapshot")
        os.chown(file, user.uid, -1)
        with user.lab("theirs") as theirs:
            assert_used(theirs, theirs.up("--from", file))
            theirs.run("deprovision", "host", "node-0")
