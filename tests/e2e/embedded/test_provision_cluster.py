"""The real controllers and FKAS, on fake nodes, where DEVENV_TEST_CONTROLLERS has them."""

import base64
import json

import pytest
import yaml

from tests.support import metal3_controllers
from tests.support.images import PACKERS, make_iso
from tests.support.labs import changed_steps, states
from tests.support.workload import KEY, VARIANTS, lab_with_key, real_settings, rendered_text

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)

AVAILABLE = {"node-0": "available", "node-1": "available"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with lab_with_key(tmp_path_factory.mktemp("real"), NODES_PLATFORM="fake", **real_settings()) as lab:
        lab.up()
        yield lab


def secret_value(lab, name, key):
    return base64.b64decode(lab.objects("secret", name)["data"][key]).decode()


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_webhooks_accept_the_manifests(lab, tmp_path, variant):
    text = rendered_text(tmp_path, **VARIANTS[variant])
    assert lab.kubectl("apply", "--server-side", "--dry-run=server", "-f-", stdin=text).stdout.count("dry run") >= 11


def test_a_control_plane_and_a_worker_run_and_go(lab):
    lab.run("provision", "cluster")
    machines = lab.objects("machines")["items"]
    assert [machine["status"]["phase"] for machine in machines] == ["Running", "Running"]
    kubeconfig = lab.working_dir / "kubeconfig-test1.yaml"
    nodes = json.loads(lab.inside("kubectl", "--kubeconfig", kubeconfig, "get", "--raw", "/api/v1/nodes"))["items"]
    assert len(lab.objects("nodes", kubeconfig=kubeconfig)["items"]) == 2
    assert [link["name"] for link in lab.json("doctor", "node-0")["links"]][-3:] == ["Metal3Machine", "Machine", "Node"]
    assert {node["metadata"]["name"] for node in nodes} == {machine["metadata"]["name"] for machine in machines}

    host = lab.objects("bmh", "node-0")["spec"]
    network = yaml.safe_load(secret_value(lab, host["networkData"]["name"], "networkData"))
    assert network["links"][0]["ethernet_mac_address"] == host["bootMACAddress"]
    assert [one["ip_address"].rpartition(".")[0] for one in network["networks"]] == ["172.22.0", "192.168.111"]

    assert "creating" not in lab.run("provision", "cluster").stderr
    assert changed_steps(lab.up()) == set()
    assert "belongs to Metal3Machine" in lab.run("deprovision", "host", "node-0", status=2).stderr
    lab.set(CLUSTER_NAME="second")
    assert "needs 2 hosts, and the lab has 0 for it" in lab.run("provision", "cluster", status=2).stderr

    lab.run("deprovision", "cluster")
    assert states(lab.json("status")) == AVAILABLE
    assert lab.objects("clusters,machines,metal3machines,metal3clusters,ippools,ipclaims")["items"] == []
    assert not kubeconfig.exists()
    assert "fkas" not in lab.pids()
    lab.set(CLUSTER_NAME=None)
    provisions_a_host(lab)  # The host now has what CAPM3 leaves behind.


def test_a_host_is_provisioned_through_its_bare_metal_host(lab):
    provisions_a_host(lab)


def test_an_iso_boots_live_and_the_host_takes_a_disk_image_afterwards(lab, tmp_path, served):
    (tmp_path / "tools.iso.gz").write_bytes(PACKERS[".gz"](make_iso(tmp_path / "tools.iso", "UEFI").read_bytes()))
    lab.run("provision", "host", "node-0", "--image", f"{served}/tools.iso.gz")
    status = lab.objects("bmh", "node-0")["status"]["provisioning"]
    assert (status["state"], status["image"]["format"]) == ("provisioned", "live-iso")
    node = lab.ironic().get_node(status["ID"])
    assert (node.deploy_interface, node.instance_info["boot_iso"]) == ("ramdisk", status["image"]["url"])
    lab.run("deprovision", "host", "node-0")
    provisions_a_host(lab)
    assert lab.ironic().get_node(status["ID"]).deploy_interface == "direct"


def provisions_a_host(lab):
    lab.run("provision", "host", "node-0")
    host = lab.objects("bmh", "node-0")
    assert host["status"]["provisioning"]["state"] == "provisioned"
    assert KEY in secret_value(lab, host["spec"]["userData"]["name"], "userData")
    assert "needs 2 hosts, and the lab has 1" in lab.run("provision", "cluster", status=2).stderr
    lab.run("deprovision", "host", "node-0")
    assert states(lab.json("status")) == AVAILABLE
    lab.kubectl("get", "secret", host["spec"]["userData"]["name"], status=1)


def test_a_failed_host_says_why_and_can_be_wiped(lab):
    lab.run("fault", "add", "node-1", "deploy-fails")
    assert "node-1 has a provisioning error: " in lab.run("provision", "host", "node-1", status=1).stderr
    lab.run("fault", "clear")
    lab.run("deprovision", "host", "node-1")
    assert states(lab.json("status")) == AVAILABLE
