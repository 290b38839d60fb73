"""Several clusters on one FKAS, with the real controllers."""

from pathlib import Path

import pytest

from tests.support import metal3_controllers
from tests.support.labs import CHECKOUT, Lab, changed_steps, eventually, states
from tests.support.workload import machines, nodes_ready, real_settings, with_clusterctl

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)

CLASS = CHECKOUT / "docs/examples/cluster-class.yaml"
ALONE = "--workers", "0"


@pytest.fixture
def lab(tmp_path):
    theirs = {f"NODE_{n}_NAMESPACE": "b" for n in (3, 4)} | {f"NODE_{n}_LABELS": "role=control-plane" for n in (3, 4)}
    settings = real_settings() | theirs | {"NODES_PLATFORM": "fake", "NUM_NODES": 5, "CLUSTER_TOPOLOGY": "true"}
    with with_clusterctl(Lab(tmp_path, **settings)) as lab:
        lab.up()
        yield lab


def together(lab, *commands):
    running = [lab.start(*command) for command in commands]
    errors = [process.communicate(timeout=900)[1] for process in running]
    assert [process.returncode for process in running] == [0] * len(commands), errors


def all_are_ready(lab, *stems):
    return all(set(nodes_ready(lab, stem).values()) == {"True"} for stem in stems)


def clusters_are_made_at_once_and_two_share_a_class(lab):
    of_the_class = "--namespace", "b", "--from", CLASS, *ALONE
    together(
        lab,
        ("provision", "cluster", "one", "--namespace", "metal3"),
        ("provision", "cluster", "one", *of_the_class),
        ("provision", "cluster", "two", *of_the_class),
    )
    assert all_are_ready(lab, "one", "b.one", "b.two")
    assert len({name for stem in ("one", "b.one", "b.two") for name in nodes_ready(lab, stem)}) == 4
    assert "creating" not in lab.run("provision", "cluster", "two").stderr
    assert changed_steps(lab.up()) == set()
    assert "has 1 for it in the namespace metal3" in lab.run("provision", "cluster", "three", status=2).stderr
    assert "`two --namespace b`" in lab.run("deprovision", "cluster", status=2).stderr


def an_upgrade_without_a_free_host_is_refused(lab):
    lab.set(KUBERNETES_VERSION="v1.35.0")
    assert "needs a free host in the namespace b" in lab.run("provision", "cluster", "two", status=2).stderr
    lab.set(KUBERNETES_VERSION=None)


def a_node_follows_the_power_of_its_host(lab):
    host = next(one for one in lab.objects("bmh")["items"] if one["spec"].get("consumerRef"))
    name, machine = host["metadata"]["name"], host["spec"]["consumerRef"]["name"]
    lab.kubectl("annotate", "bmh", name, "reboot.metal3.io/held=")
    eventually(lambda: nodes_ready(lab, "one")[machine] == "Unknown")
    assert all_are_ready(lab, "b.one", "b.two")
    lab.kubectl("annotate", "bmh", name, "reboot.metal3.io/held-")
    eventually(lambda: all_are_ready(lab, "one"), seconds=120)


def another_image_is_a_rolling_upgrade_and_reload_works_meanwhile(lab):
    (image := lab.folder / "new.raw").write_bytes(b"\1" * 2**20)
    before = machines(lab, "one").keys() & nodes_ready(lab, "one").keys()
    with lab.start("provision", "cluster", "one", "--image", image) as upgrade:
        next(line for line in upgrade.stderr if "waiting for the machines" in line)
        lab.run("reload", "capm3")
        assert upgrade.poll() is None
        errors = upgrade.communicate(timeout=900)[1]
    assert upgrade.returncode == 0, errors
    assert len(after := nodes_ready(lab, "one")) == 2
    assert before.isdisjoint(after)
    urls = [host["spec"]["image"]["url"] for host in lab.objects("bmh")["items"] if host["spec"].get("image")]
    assert ["/cluster_one/" in url for url in urls] == [True, True]
    assert "updating" not in lab.run("provision", "cluster", "one").stderr


def the_others_run_on_when_one_goes_and_its_name_is_used_again(lab):
    fkas = lab.pids()["fkas"]
    lab.run("deprovision", "cluster", "one", "--namespace", "b")
    assert lab.pids()["fkas"] == fkas
    assert len(lab.objects("clusterclasses", "-n", "b")["items"]) == 1
    assert all_are_ready(lab, "one", "b.two")
    assert not (lab.working_dir / "kubeconfig-b.one.yaml").exists()
    again = lab.run("provision", "cluster", "one", "--namespace", "b", "--from", CLASS, *ALONE)
    assert "FKAS restarts" in again.stderr
    assert all_are_ready(lab, "one", "b.one", "b.two")


def a_snapshot_a_pivot_and_a_reboot_keep_every_cluster(lab):
    lab.run("deprovision", "cluster", "one", "--namespace", "b")
    before = machines(lab, "one") | machines(lab, "two")
    lab.run("snapshot", "save", "both")
    lab.run("deprovision", "cluster", "one")
    lab.run("snapshot", "restore", "both")
    assert all_are_ready(lab, "one", "b.two")
    for verb in "pivot", "repivot":
        lab.run(verb)
        unfit = '{"spec": {"topology": {"classRef": {"name": "none"}}}}'
        lab.inside("kubectl", "patch", "-nb", "cluster/two", "--dry-run=server", "--type=merge", "-p", unfit, status=1)
        assert all_are_ready(lab, "one", "b.two")
    lab.reboot()
    lab.up()
    lab.run("provision", "cluster", "two")
    assert all_are_ready(lab, "one", "b.two")
    lab.run("verify", "--cluster")
    assert machines(lab, "one") | machines(lab, "two") == before


def capm3s_own_template_works_on_hosts_that_another_cluster_had(lab):
    lab.run("deprovision", "cluster", "one")
    template = Path(lab.settings["CAPM3PATH"], "examples/clusterctl-templates/clusterctl-cluster.yaml")
    command = "provision", "cluster", "theirs", "--from", template, "--control-planes", "3", *ALONE
    assert "needs a value for CTLPLANE_KUBEADM_EXTRA_CONFIG" in lab.run(*command, status=2).stderr
    lab.environment |= {"CTLPLANE_KUBEADM_EXTRA_CONFIG": "", "WORKERS_KUBEADM_EXTRA_CONFIG": ""}
    lab.run(*command)
    assert list(nodes_ready(lab, "theirs").values()) == ["True"] * 3


def a_machine_that_no_host_fits_ends_the_wait(lab):
    error = lab.run("provision", "cluster", "two", "--workers", "1", status=1).stderr
    assert "CAPM3 finds no free host in the namespace b" in error
    assert "'role': 'worker'" in error


def fkas_and_the_class_go_with_the_last_cluster(lab):
    together(lab, ("deprovision", "cluster", "two"), ("deprovision", "cluster", "theirs"))
    assert lab.objects("-A", "clusters,clusterclasses,metal3machinetemplates,ippools")["items"] == []
    assert not {"fkas", "kubelets"} & lab.pids().keys()
    assert not [name for name in lab.pids() if name.startswith("workload")]
    assert set(states(lab.json("status")).values()) == {"available"}


def test_a_day_with_several_clusters(lab):
    """Each part goes on from the one before, since clusters take long to make."""
    clusters_are_made_at_once_and_two_share_a_class(lab)
    an_upgrade_without_a_free_host_is_refused(lab)
    a_node_follows_the_power_of_its_host(lab)
    another_image_is_a_rolling_upgrade_and_reload_works_meanwhile(lab)
    the_others_run_on_when_one_goes_and_its_name_is_used_again(lab)
    a_snapshot_a_pivot_and_a_reboot_keep_every_cluster(lab)
    capm3s_own_template_works_on_hosts_that_another_cluster_had(lab)
    a_machine_that_no_host_fits_ends_the_wait(lab)
    fkas_and_the_class_go_with_the_last_cluster(lab)
