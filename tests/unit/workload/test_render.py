"""`provision cluster --render`, with no lab."""

import json
import shlex

import jinja2
import pytest

from tests.support.workload import IPV6, KEY, RICH, lab_with_key, rendered


def test_the_objects_have_upstreams_names_and_nothing_is_written(tmp_path):
    assert set(rendered(tmp_path)) == {
        *((kind, "test1") for kind in ("Cluster", "Metal3Cluster", "KubeadmControlPlane", "MachineDeployment")),
        *(("IPPool", name) for name in ("provisioning-pool", "externalv4-pool")),
        *(("Metal3MachineTemplate", f"test1-{role}") for role in ("controlplane", "workers")),
        *(("Metal3DataTemplate", f"test1-{role}-template") for role in ("controlplane", "workers")),
        ("KubeadmConfigTemplate", "test1-workers"),
    }
    assert not (tmp_path / ".local").exists()


def test_the_settings_reach_the_objects(tmp_path):
    more = {
        "CLUSTER_NAME": "big",
        "KUBERNETES_VERSION": "v1.35.1",
        "WORKER_MACHINE_COUNT": 4,
        "POD_CIDR": "10.244.0.0/16",
        "IMAGE_USERNAME": "ops",
        "CLUSTER_APIENDPOINT_IP": "192.168.111.240",
        "CLUSTER_APIENDPOINT_PORT": 8443,
        "LIBVIRT_DOMAIN_TYPE": "kvm",
    }
    specs = {key: item["spec"] for key, item in rendered(tmp_path, **RICH, **more).items()}
    assert specs["Cluster", "big"]["clusterNetwork"]["pods"]["cidrBlocks"] == ["10.244.0.0/16"]
    assert specs["Metal3Cluster", "big"]["controlPlaneEndpoint"] == {"host": "192.168.111.240", "port": 8443}
    control_plane, workers = specs["KubeadmControlPlane", "big"], specs["MachineDeployment", "big"]
    assert (control_plane["replicas"], control_plane["version"], workers["replicas"]) == (3, "v1.35.1", 4)
    assert control_plane["rollout"]["strategy"]["rollingUpdate"] == {"maxSurge": 0}
    assert workers["template"]["spec"]["deletion"] == {"nodeDrainTimeoutSeconds": 90}
    url = "http://172.22.0.1/images/UBUNTU_24.04_NODE_IMAGE_K8S_v1.35.1.qcow2"
    image = {"url": url, "checksum": f"{url}.sha512sum", "checksumType": "sha512", "diskFormat": "qcow2"}
    assert specs["Metal3MachineTemplate", "big-workers"]["template"]["spec"]["image"] == image

    guest = control_plane["kubeadmConfigSpec"]
    assert [(user["name"], user["sshAuthorizedKeys"]) for user in guest["users"]] == [("ops", [KEY])]
    calls = [command.replace("/usr/local/sbin/", "").split(" || exec ") for command in guest["preKubeadmCommands"]]
    assert {on_failure for _, on_failure in calls} == {"report-kubeadm.sh"}
    assert guest["postKubeadmCommands"][-1].endswith("/report-kubeadm.sh")
    assert guest["users"][0]["shell"] == "/bin/bash"
    assert [call for call, _ in calls] == [
        "mount-data-disk.sh vdb /mnt/disk2 ext4",
        "mount-data-disk.sh vdc",
        "hold-api-address.sh 192.168.111.240 8443 2",
        "start-runtime.sh",
    ]
    commands = guest["preKubeadmCommands"] + guest["postKubeadmCommands"]
    assert {command.split()[0] for command in commands} == {file["path"] for file in guest["files"]}
    assert "sleep" not in json.dumps(guest)

    network = specs["Metal3DataTemplate", "big-workers-template"]["networkData"]
    assert [link["id"] for link in network["links"]["ethernets"]] == ["enp1s0", "enp2s0", "enp3s0", "enp4s0"]
    assert [link["id"] for link in network["links"]["vlans"]] == ["enp4s0.10", "enp4s0.20", "enp1s0.3"]
    assert {one["ipAddressFromIPPool"]: one["link"] for family in network["networks"].values() for one in family} == {
        "provisioning-pool": "enp1s0",
        "externalv4-pool": "enp1s0.3",
        "externalv6-pool": "enp1s0.3",
    }


def test_a_users_text_survives_cloud_inits_templating_and_the_shell(tmp_path):
    folder = "/mnt/it's {{ a }} $(b) {% c {# d"
    objects = rendered(tmp_path, VM_EXTRADISKS="true", VM_EXTRADISKS_MOUNT_DIR=folder)
    guest = objects["KubeadmConfigTemplate", "test1-workers"]["spec"]["template"]["spec"]
    templated = jinja2.Template(json.dumps(guest)).render(ds={"meta_data": {"name": "machine", "uuid": "1"}})
    seen = json.loads(templated)
    assert shlex.split(seen["preKubeadmCommands"][0])[2] == folder
    assert (seen["files"], seen["users"]) == (guest["files"], guest["users"])
    assert seen["joinConfiguration"]["nodeRegistration"]["name"] == "machine"


@pytest.mark.parametrize("verb", ["provision", "deprovision"])
def test_the_other_commands_need_a_lab(tmp_path, verb):
    assert "there is no lab named test" in lab_with_key(tmp_path).run(verb, "cluster", status=1).stderr


def setup_of(folder, **settings):
    return rendered(folder, **settings)["KubeadmControlPlane", "test1"]["spec"]["kubeadmConfigSpec"]


@pytest.mark.parametrize(
    ("settings", "pools"),
    [
        ({}, ["externalv4-pool"]),
        ({"IP_STACK": "v4v6"}, ["externalv4-pool", "externalv6-pool"]),
        (IPV6, ["externalv6-pool"]),
    ],
)
def test_a_nodes_own_addresses_are_its_external_ones(tmp_path, settings, pools):
    objects = rendered(tmp_path, **settings)
    entries = objects["Metal3DataTemplate", "test1-workers-template"]["spec"]["metaData"]["ipAddressesFromPool"]
    guest = objects["KubeadmConfigTemplate", "test1-workers"]["spec"]["template"]["spec"]
    flags = {one["name"]: one["value"] for one in guest["joinConfiguration"]["nodeRegistration"]["kubeletExtraArgs"]}
    metadata = {entry["key"]: entry["name"] for entry in entries}
    assert jinja2.Template(flags["node-ip"]).render(ds={"meta_data": metadata}).split(",") == pools


def test_only_emulated_machines_get_more_time(tmp_path):
    slow, quick = (setup_of(tmp_path, LIBVIRT_DOMAIN_TYPE=kind) for kind in ("qemu", "kvm"))
    for kind in "initConfiguration", "joinConfiguration":
        assert slow[kind]["timeouts"]["controlPlaneComponentHealthCheckSeconds"] == 1200
        assert "timeouts" not in quick[kind]
    assert {"name": "leader-elect-lease-duration", "value": "180s"} in slow["clusterConfiguration"]["scheduler"][
        "extraArgs"
    ]
    assert "clusterConfiguration" not in quick
    assert "6443 20 " in slow["preKubeadmCommands"][0]
