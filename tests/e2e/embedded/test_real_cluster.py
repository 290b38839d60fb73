"""kubeadm on two emulated VMs, from the node image that devenv builds. It needs the machine to itself."""

import time

import pytest

from devenv.backends.boot_images.node_containers import TOOLBOX
from tests.support import metal3_controllers
from tests.support.labs import Lab, changed_steps, eventually, states
from tests.support.workload import new_ssh_key, real_settings, ssh_when_up, with_clusterctl

pytestmark = pytest.mark.matrix

WORKLOAD = "kubeconfig-test1.yaml"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if not metal3_controllers.FOLDER:
        pytest.skip(metal3_controllers.WHY_NOT)
    folder = tmp_path_factory.mktemp("real-cluster")
    sizes = {"TARGET_NODE_MEMORY": 3072, "TARGET_NODE_VCPUS": 2, "DEVENV_QUICK_RESET": "false"}
    with with_clusterctl(Lab(folder, SSH_KEY=new_ssh_key(folder), **sizes, **real_settings())) as lab:
        lab.up()
        yield lab


def test_a_broken_kubeadm_is_reported_at_once(lab):
    lab.set(SERVICE_CIDR="10.96.0.0/30")  # Too small for kubeadm, which alone knows that.
    with lab.start("provision", "cluster") as command:

        def node_with_error():
            assert command.poll() in (None, 1), command.communicate()
            return next((node for node in ("node-0", "node-1") if "too small" in lab.run("console", node).stdout), None)

        node, seen_at = eventually(node_with_error, seconds=1200, pause=5), time.monotonic()
        errors = command.communicate(timeout=120)[1]
    assert time.monotonic() - seen_at < 55
    assert f"kubeadm has failed on {node}" in errors
    assert "too small" in errors
    assert f"kubeadm has failed on {node}" in lab.run("doctor", status=1).stdout
    assert "FAIL - kubeadm: it has failed" in lab.run("doctor", node, status=1).stdout
    assert "status: error" in ssh_when_up(lab, node)("cloud-init status --wait || true")
    lab.set(SERVICE_CIDR=None)
    lab.run("deprovision", "cluster")


def test_pods_reach_each_other_and_the_cluster_manages_itself(lab):
    said = lab.run("provision", "cluster").stderr
    assert [stage for stage in ("firmware", "cloud-init", "kubeadm preflight") if f"({stage})" not in said] == []
    lab.run("verify", "--cluster")
    nodes = lab.objects("nodes", kubeconfig=WORKLOAD)["items"]
    addresses = [one["address"] for node in nodes for one in node["status"]["addresses"] if one["type"] == "InternalIP"]
    assert [address.rpartition(".")[0] for address in addresses] == ["192.168.111"] * 2

    def kubectl(*arguments, **options):
        return lab.kubectl(*arguments, kubeconfig=WORKLOAD, **options)

    for name, node in zip(("one", "two"), nodes, strict=True):
        placement = f'--overrides={{"spec": {{"nodeName": "{node["metadata"]["name"]}"}}}}'
        serve = "hostname >/tmp/index.html; exec httpd -f -h /tmp"
        kubectl("run", name, f"--image={TOOLBOX}", placement, "--", "sh", "-c", serve)
    kubectl("wait", "--for=condition=Ready", "--timeout=600s", "pod/one", "pod/two")
    address = lab.objects("pod", "two", kubeconfig=WORKLOAD)["status"]["podIP"]
    assert kubectl("exec", "one", "--", "wget", "-qO-", f"http://{address}/").stdout == "two\n"
    kubectl("-nkube-system", "rollout", "status", "--timeout=600s", "deployment/coredns")
    assert "10.96.0.1" in kubectl("exec", "one", "--", "nslookup", "kubernetes.default.svc.cluster.local").stdout

    shells = [ssh_when_up(lab, node) for node in ("node-0", "node-1")]
    boots = [ssh("cat /proc/sys/kernel/random/boot_id") for ssh in shells]
    assert lab.json("pivot")["management"] == {"place": "workload", "kubeconfig": str(lab.working_dir / WORKLOAD)}
    assert len(lab.objects("-nmetal3", "machines", kubeconfig=WORKLOAD)["items"]) == 2
    assert lab.objects("machines,bmh")["items"] == []
    assert changed_steps(lab.up()) == set()
    assert "cannot remove itself" in lab.run("deprovision", "cluster", status=2).stderr
    lab.run("repivot")
    assert [ssh("cat /proc/sys/kernel/random/boot_id") for ssh in shells] == boots
    lab.run("deprovision", "cluster")
    assert set(states(lab.json("status")).values()) == {"available"}
