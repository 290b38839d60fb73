"""Snapshots under the real controllers, where DEVENV_TEST_CONTROLLERS has them."""

import json

import pytest

from tests.support import metal3_controllers, snapshots, widgets
from tests.support.labs import changed_steps, eventually, states
from tests.support.workload import lab_with_key, real_settings

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)

LONG_AGO = "2020-01-01T00:00:00.000000Z"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Its snapshot `cluster` is a week old, and has a Running cluster and one free host."""
    with lab_with_key(tmp_path_factory.mktemp("real"), NODES_PLATFORM="fake", NUM_NODES=3, **real_settings()) as lab:
        lab.environment |= widgets.go_environment()
        lab.capm3 = metal3_controllers.build_capm3_from_a_copy(lab)
        lab.up()
        lab.run("provision", "cluster")
        for lease in lab.objects("leases", "--all-namespaces")["items"]:
            place = "--namespace", lease["metadata"]["namespace"], "lease", lease["metadata"]["name"]
            lab.kubectl("patch", *place, "--type=merge", f'--patch={{"spec": {{"renewTime": "{LONG_AGO}"}}}}')
        lab.run("snapshot", "save", "cluster")
        snapshots.backdate(lab, "cluster")
        yield lab


def assert_cluster_works(lab):
    """What etcd says may be as old as the snapshot, so the cluster must also take a change."""
    kubeconfig = lab.working_dir / "kubeconfig-test1.yaml"
    nodes = json.loads(lab.inside("kubectl", "--kubeconfig", kubeconfig, "get", "--raw", "/api/v1/nodes"))["items"]
    machines = lab.objects("machines")["items"]
    assert {node["metadata"]["name"] for node in nodes} == {machine["metadata"]["name"] for machine in machines}
    assert [machine["status"]["phase"] for machine in machines] == ["Running"] * 2
    lab.kubectl("wait", "--for=condition=Available", "--timeout=20s", "cluster/test1", "kubeadmcontrolplane/test1")
    inspected = snapshots.inspections(lab)
    lab.set(WORKER_MACHINE_COUNT=2)
    try:
        lab.run("provision", "cluster")
    finally:
        lab.set(WORKER_MACHINE_COUNT=None)
    assert set(states(lab.json("status")).values()) == {"provisioned"}
    assert snapshots.inspections(lab) == inspected
    lab.kubectl("wait", "--for=condition=Available", "--timeout=60s", "cluster/test1")


def test_reset_removes_the_cluster_and_a_restore_brings_it_back(lab):
    assert set(states(lab.json("reset")).values()) == {"available"}
    assert lab.objects("clusters,machines,ippools")["items"] == []
    assert "fkas" not in lab.pids()
    assert not (lab.working_dir / "kubeconfig-test1.yaml").exists()
    lab.run("snapshot", "restore", "cluster")
    assert_cluster_works(lab)


def test_a_restore_keeps_the_capm3_that_runs_and_builds_no_newer_one(lab):
    crd = lab.capm3 / "config/crd/bases/infrastructure.cluster.x-k8s.io_metal3machines.yaml"
    metal3_controllers.edit_log_line(lab.capm3, "with my edit")
    widgets.edit(crd, "    - m3m\n", "    - m3m\n    - mine\n")
    lab.run("reload", "capm3")
    running = widgets.controller_of(lab, "capm3")
    metal3_controllers.edit_log_line(lab.capm3, 'and half a thought" +')
    try:
        lab.run("snapshot", "restore", "cluster")
        assert widgets.controller_of(lab, "capm3") == running | {"changed": True}
    finally:
        (lab.capm3 / "main.go").write_text(widgets.git(lab.capm3, "show", "HEAD:main.go") + "\n")
    assert lab.run("logs", "capm3").stdout.count("with my edit") == 2
    assert "mine" in lab.objects("crd", "metal3machines.infrastructure.cluster.x-k8s.io")["spec"]["names"]["shortNames"]


def test_a_stored_version_that_the_controller_has_dropped_is_refused(lab):
    store, pids = snapshots.store_of(lab), lab.pids()
    store.save("older", store.load("cluster"))
    with snapshots.edited(lab, "older") as snapshot:
        snapshot.stored_versions["machines.cluster.x-k8s.io"].append("v1alpha1")
    refusal = lab.run("snapshot", "restore", "older", status=2).stderr
    assert "it stores machines.cluster.x-k8s.io as v1alpha1, which the lab's capi does not have" in refusal
    assert lab.pids() == pids


def test_a_copy_under_another_name_owns_its_cluster(lab):
    with lab_with_key(lab.folder, "copy", **real_settings()) as copy:
        assert copy.up("--from", "cluster")["ready"]
        assert changed_steps(copy.up()) == set()
        assert_cluster_works(copy)
        copy.run("deprovision", "cluster")
        eventually(lambda: set(states(copy.json("status")).values()) == {"available"})
