"""`provision cluster --render`, with no lab."""

import json
import shlex
import subprocess

import jinja2
import pytest

from tests.support.labs import CHECKOUT
from tests.support.workload import KEY, RICH, lab_with_key, rendered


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
    assert [command.removeprefix("/usr/local/sbin/") for command in guest["preKubeadmCommands"]] == [
        "mount-data-disk.sh vdb /mnt/disk2 ext4",
        "mount-data-disk.sh vdc /mnt/vdc",
        "hold-api-address.sh 192.168.111.240 8443",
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


@pytest.mark.parametrize("target", ["pivot", "repivot", "test"])
def test_make_says_that_pivoting_is_not_supported(target):
    done = subprocess.run(["make", "-s", "-C", CHECKOUT, target], capture_output=True, text=True)
    assert done.returncode
    assert f"make {target} is not supported" in done.stderr
