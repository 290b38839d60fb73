"""What the commands make of the settings that they are given. No lab runs here."""

import json
from dataclasses import replace

import pytest
import yaml

from devenv.backends.kube import Kubernetes
from devenv.components.enrollment.placement import LAB_LABEL
from devenv.core import facts
from devenv.errors import UsageError
from devenv.workflows import load, provision
from devenv.workflows.render import RECORD, render
from devenv.workflows.target import Reporter, Target
from devenv.workload.cni import MANIFEST, Cni
from devenv.workload.request import ClusterRequest
from tests.support.labs import SAFE_SETTINGS


class Notices(Reporter, list):
    warn = list.extend


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environ = SAFE_SETTINGS | {"HOME": str(tmp_path), "USER": "me"}
    return lambda **settings: Target("inputs", environ=environ | settings, reporter=Notices())


def store(target):
    """As `up` does."""
    assembly, resolved = load.wanted(target)
    assembly.ledger.set(facts.SETTINGS, resolved.saved)
    assembly.ledger.set(facts.REMEMBERED, {})
    return assembly


def networks(target):
    (cluster,) = (item for item in provision.cluster_objects(target, ClusterRequest()) if item["kind"] == "Cluster")
    return [",".join(cluster["spec"]["clusterNetwork"][key]["cidrBlocks"]) for key in ("pods", "services")]


@pytest.mark.parametrize(
    ("settings", "pods", "services"),
    [
        ({}, "192.168.0.0/18", "10.96.0.0/12"),
        ({"EXTERNAL_SUBNET_V4": "192.168.10.0/24"}, "10.240.0.0/16", "10.96.0.0/12"),
        (
            {"EXTERNAL_SUBNET_V4": "192.168.10.0/24", "PROVISIONING_NETWORK": "10.0.0.0/8"},
            "172.16.0.0/16",
            "172.17.0.0/16",
        ),
        ({"POD_CIDR": "10.100.0.0/16"}, "10.100.0.0/16", "10.240.0.0/16"),
        ({"IP_STACK": "v6"}, "fd00:10:244::/56", "fd00:10:96::/112"),
        ({"IP_STACK": "v6", "EXTERNAL_SUBNET_V6": "fd00:10::/32"}, "fd00:100::/56", "fd00:100:0:100::/112"),
        ({"IP_STACK": "v4v6"}, "192.168.0.0/18,fd00:10:244::/56", "10.96.0.0/12,fd00:10:96::/112"),
        ({"IP_STACK": "v4v6", "SERVICE_CIDR": "10.1.0.0/16"}, "192.168.0.0/18", "10.1.0.0/16"),
        (
            {"IP_STACK": "v4v6", "CLUSTER_APIENDPOINT_IP": "fd55::f9"},
            "fd00:10:244::/56,192.168.0.0/18",
            "fd00:10:96::/112,10.96.0.0/12",
        ),
    ],
)
def test_the_clusters_networks_fit_the_labs(target, settings, pods, services):
    assert networks(target(**settings)) == [pods, services]


def test_a_cluster_that_exists_keeps_its_networks_and_version(target, monkeypatch):
    lab = store(target(IP_STACK="v4v6"))
    lab.ledger.set(facts.HAD_CONTROLLERS, True)
    made = {"pods": {"cidrBlocks": ["192.168.0.0/18"]}, "services": {"cidrBlocks": ["10.96.0.0/12"]}}
    metadata = {"name": "test1", "namespace": "metal3", "labels": {LAB_LABEL: lab.context.label}}
    cluster = {"metadata": metadata, "spec": {"clusterNetwork": made, "controlPlaneRef": {"name": "test1"}}}
    planes = {"KubeadmControlPlane": {"spec": {"version": "v1.33.1"}}}
    monkeypatch.setattr(Kubernetes, "items", lambda _self, _api_version, kind, *_: [cluster] * (kind == "Cluster"))
    monkeypatch.setattr(Kubernetes, "get", lambda _self, _api_version, kind, *_: planes.get(kind))
    assert networks(target()) == ["192.168.0.0/18", "10.96.0.0/12"]
    (plane,) = (
        item for item in provision.cluster_objects(target(), ClusterRequest()) if item["kind"] == "KubeadmControlPlane"
    )
    assert plane["spec"]["version"] == "v1.33.1"


def test_calico_gets_both_families(target, tmp_path):
    pod = {"containers": [{"name": "calico-node", "image": "node"}]}
    config = {"kind": "ConfigMap", "data": {"cni_network_config": '{"type": "calico-ipam"}'}}
    (tmp_path / "cni").write_text(
        yaml.safe_dump_all([config, {"kind": "DaemonSet", "spec": {"template": {"spec": pod}}}])
    )
    assembly, _ = load.wanted(target(IP_STACK="v4v6", DEVENV_CNI_SOURCE=str(tmp_path / "cni")))
    config, daemons = yaml.safe_load_all((Cni(assembly).artifact.ensure() / MANIFEST).read_text())
    variables = {one["name"]: one["value"] for one in daemons["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert [variables.get(name) for name in ("CALICO_IPV4POOL_CIDR", "CALICO_IPV6POOL_CIDR", "IP")] == [
        "192.168.0.0/18",
        "fd00:10:244::/56",
        None,
    ]
    assert {"assign_ipv4": "true", "assign_ipv6": "true"}.items() <= json.loads(
        config["data"]["cni_network_config"]
    ).items()


def test_a_setting_that_a_running_lab_cannot_follow_gets_a_notice(target):
    store(target())
    asked = target(NAMESPACE="team-b", CLUSTER_NAME="mine")
    (cluster,) = (
        item["metadata"] for item in provision.cluster_objects(asked, ClusterRequest()) if item["kind"] == "Cluster"
    )
    assert (cluster["namespace"], cluster["name"]) == ("metal3", "mine")
    assert asked.reporter == ["NAMESPACE has no effect: this command uses the settings of the lab's last `devenv up`"]


def test_any_command_on_a_stored_lab_names_what_has_changed_in_the_file(target, tmp_path):
    config = tmp_path / "config_me.sh"
    config.write_text("NUM_NODES=3 NODE_0_VM_RNG=no\n")
    store(replace(target(), flags={"NUM_NODES": "4"}))
    config.write_text("NUM_NODES=3 NODE_0_VM_RNG=false TARGET_NODE_DISK=50G\n")
    assert load.existing(same := target(KUBECONFIG="/other", DEVENV_PREFER_HOST_LAB="true")).settings.num_nodes == 4
    assert same.reporter == []

    config.write_text("NUM_NODES=5\nOS_DEFAULT__DEBUG=true\nHTTP_PORT=http\n")
    assert load.existing(changed := target()).settings.num_nodes == 4
    assert changed.reporter[0].startswith("NUM_NODES, OS_DEFAULT__DEBUG, HTTP_PORT have no effect")

    config.write_text("false\n")
    assert load.existing(broken := target()).settings.num_nodes == 4
    assert broken.reporter[0].startswith("the config file has no effect")


def test_verify_takes_its_patience_afresh(target):
    store(target())
    assert load.existing(asked := target(SKIP_RETRIES="true")).settings.skip_retries
    assert asked.reporter == []


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


@pytest.mark.parametrize("now", [{"NUM_NODES": "2"}, {"NODES_PLATFORM": "fake"}])
def test_a_render_over_an_earlier_one_describes_only_this_lab(target, tmp_path, now):
    render(target(NUM_NODES="7"), tmp_path / "used")
    render(asked := target(**now), tmp_path / "used")
    assert not [notice for notice in asked.reporter if "kept" in notice]
    render(asked, tmp_path / "new")
    assert contents(tmp_path / "used") == contents(tmp_path / "new")


def test_a_render_never_deletes_what_the_user_wrote(target, tmp_path):
    folder = tmp_path / "out"
    render(target(NUM_NODES="4"), folder)
    mine = [
        folder / "bmhs/node_3.yaml",
        folder / "bmhs/node_9.yaml",
        folder / "libvirt/notes.txt",
        tmp_path / "outside",
    ]
    for path in mine:
        path.write_text("")
    with (folder / RECORD).open("a") as record:
        record.write("e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855  ../outside\n")
    render(asked := target(NUM_NODES="2"), folder)
    assert all(path.exists() for path in mine)
    assert not (folder / "bmhs/node_2.yaml").exists()
    assert asked.reporter[-1].endswith("node_3.yaml and 1 more")


def test_a_render_does_not_overwrite_an_input(target, tmp_path):
    (listing := tmp_path / "ironic_nodes.json").write_text("mine")
    with pytest.raises(UsageError, match="which NODES_FILE names"):
        render(target(NODES_FILE=str(listing)), tmp_path)
    assert listing.read_text() == "mine"
