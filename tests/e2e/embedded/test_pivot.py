"""Pivots with the real controllers, clusterctl and FKAS, on fake nodes, where DEVENV_TEST_CONTROLLERS has them."""

import contextlib
import re
import signal
import subprocess

import pytest

from tests.support import metal3_controllers
from tests.support.labs import CHECKOUT, changed_steps, eventually, states
from tests.support.workload import lab_with_key, real_settings, with_clusterctl

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)

HOME, TARGET = "kubeconfig", "services/target-kubeconfig"
MOVED = "bmh,hardwaredata,clusters,machines,metal3machines,metal3datas,ippools,ipclaims,metal3datatemplates,secrets"


@pytest.fixture(scope="module")
def saved_lab(tmp_path_factory):
    """node-0 has an image of its own, a cluster has two other hosts, and one is free."""
    lab = lab_with_key(tmp_path_factory.mktemp("pivot"), NODES_PLATFORM="fake", NUM_NODES=4, **real_settings())
    with with_clusterctl(lab):
        lab.up()
        lab.run("provision", "host", "node-0")
        lab.run("provision", "cluster")
        lab.run("snapshot", "save", "start")
        yield lab


@pytest.fixture
def lab(saved_lab):
    saved_lab.set(WORKER_MACHINE_COUNT=None)
    saved_lab.run("snapshot", "restore", "start")
    return saved_lab


def names(lab, kubeconfig):
    return sorted(lab.kubectl("get", MOVED, "-oname", kubeconfig=kubeconfig).stdout.split())


def place(lab):
    return lab.json("status")["management"]["place"]


@contextlib.contextmanager
def hosts_untouched(lab):
    """An inspection or a cleaning would show in a host's history, and a reboot in the simulator's log."""

    def look():
        hosts = lab.objects("bmh", kubeconfig=lab.json("status")["management"]["kubeconfig"])["items"]
        power = re.findall(r".*: power o.*", lab.run("logs", "simulator").stdout)
        return power, [
            (h["status"]["provisioning"]["state"], h["status"]["operationHistory"] | {"register": 0}) for h in hosts
        ]

    before = look()
    assert before[0]
    yield
    assert look() == before


def test_make_test_passes(lab):
    lab.run("reset")
    done = subprocess.run(["make", "-C", CHECKOUT, "test"], env=lab.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.count("and its Node is ready") == 4
    assert set(states(lab.json("status")).values()) == {"available"}


def test_everything_moves_and_no_host_notices(lab):
    before, nodes = names(lab, HOME), {node.id for node in lab.ironic().nodes()}
    with hosts_untouched(lab):
        status = lab.json("pivot")
        assert (status["ready"], status["management"]["place"]) == (True, "second")
        assert (names(lab, HOME), names(lab, TARGET)) == ([], before)
        adopted = {node.id: node.provision_state for node in lab.ironic().nodes()}
        assert not nodes & adopted.keys()
        assert sorted(adopted.values()) == ["active"] * 3 + ["manageable"]
        assert changed_steps(lab.up()) == set()
        assert "removing" not in lab.run("pivot").stderr
        assert len(lab.inside("kubectl", "get", "bmh", "-oname").split()) == 4

        assert lab.json("repivot")["management"] == {"place": "bootstrap", "kubeconfig": str(lab.working_dir / HOME)}
        assert names(lab, HOME) == before
    assert not [name for name in lab.pids() if name.startswith("target")]


def test_a_pivoted_lab_is_a_whole_lab(lab):
    lab.run("pivot")
    lab.set(WORKER_MACHINE_COUNT=2)
    lab.run("provision", "cluster")
    assert len(lab.objects("nodes", kubeconfig="kubeconfig-test1.yaml")["items"]) == 3

    before = lab.pids()["capm3"]
    lab.run("reload", "capm3")
    assert lab.pids()["capm3"] != before
    patch = "patch", "bmh", "node-0", "--type=merge", '--patch={"spec": {"bootMACAddress": "00:11:22:33:44:55"}}'
    assert "admission webhook" in lab.kubectl(*patch, kubeconfig=TARGET, status=1).stderr
    assert "needs all its controllers" in lab.run("up", "--controllers", "bmo", status=2).stderr

    lab.reboot()
    assert (lab.up()["ready"], place(lab)) == (True, "second")
    lab.run("provision", "cluster")
    lab.run("deprovision", "host", "node-0")
    lab.run("deprovision", "cluster")
    assert set(states(lab.json("repivot")).values()) == {"available"}


def test_a_snapshot_knows_where_the_controllers_were(lab):
    before = names(lab, HOME)
    lab.run("pivot")
    lab.run("snapshot", "save", "pivoted")
    lab.run("reset")
    assert (place(lab), lab.objects("machines")["items"]) == ("bootstrap", [])
    lab.run("snapshot", "restore", "pivoted")
    assert (place(lab), names(lab, TARGET)) == ("second", before)
    lab.run("verify", "--cluster")
    lab.run("repivot")
    assert names(lab, HOME) == before


def kill_pivot(lab, moment):
    """At a line of its output, or when clusterctl has copied a host or has deleted something."""
    if moment not in ("copying", "deleting"):
        return lab.kill_during("pivot", moment, signal.SIGKILL)
    watched = ("ipaddresses.ipam.metal3.io", HOME) if moment == "deleting" else ("bmh", TARGET)
    with lab.start("pivot") as command:
        assert any("clusterctl move" in line for line in command.stderr)

        def count():
            return len(lab.kubectl("get", watched[0], "-oname", kubeconfig=watched[1]).stdout.split())

        eventually(lambda: count() < 4 if moment == "deleting" else count(), pause=0)
        command.kill()
    return None


@pytest.mark.parametrize(
    ("moment", "verb", "ends_at"),
    [
        (" target: done", "repivot", "bootstrap"),
        ("copying", "repivot", "bootstrap"),
        ("copying", "pivot", "second"),
        ("deleting", "repivot", "bootstrap"),
        ("deleting", "reboot", "second"),
        (" move: done", "repivot", "bootstrap"),
        (" ironic: done", "up", "second"),
    ],
)
def test_a_killed_pivot_is_finished_or_turned_back(lab, moment, verb, ends_at):
    before = names(lab, HOME)
    with hosts_untouched(lab):
        kill_pivot(lab, moment)
        status = lab.json("status")
        assert (status["ready"], status["management"]["moving_to"]) == (False, "second")
        assert "a pivot has not been finished" in lab.run("deprovision", "host", "node-0", status=1).stderr
        if verb == "reboot":
            lab.reboot()
        status = lab.json("up" if verb == "reboot" else verb)
        assert (status["ready"], status["management"]["place"]) == (True, ends_at)
    assert names(lab, status["management"]["kubeconfig"]) == before
    lab.run("verify", "--cluster")


def test_what_is_not_at_rest_does_not_move(lab):
    lab.kubectl("patch", "cluster", "test1", "--type=merge", '--patch={"spec": {"paused": true}}')
    assert "Cluster test1 is paused" in lab.run("pivot", status=2).stderr
    assert "moving_to" not in lab.json("status")["management"]


def test_the_users_own_clusterctl_takes_the_hosts_and_their_secrets(lab, tmp_path):
    lab.inside("env", "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "clusterctl", "move", f"--to-directory={tmp_path}")
    files = {path.name for path in tmp_path.iterdir()}
    wanted = ["Cluster_metal3_test1", "BareMetalHost_metal3_node-3", "HardwareData_metal3_node-3"]
    wanted += ["Secret_metal3_node-3-bmc-secret", "Secret_metal3_node-0-config-drive"]
    assert {f"{name}.yaml" for name in wanted} <= files
