"""Workload clusters on a host lab's fake nodes, with the real controllers and FKAS as pods."""

from tests.support import published_train
from tests.support.host_labs import HostLab
from tests.support.labs import eventually


@published_train.needs_programs
def test_two_clusters_share_fkas_and_a_node_follows_its_host(lab_machine):
    machine = lab_machine("docker")
    published_train.publish(machine)
    settings = {"NODES_PLATFORM": "fake", "NUM_NODES": 2, "NODE_1_NAMESPACE": "b", "FAKE_IPA_MAX_BOOT_TIME": 0}
    with HostLab(machine, DEVENV_CONTROLLERS="all", **settings, **published_train.SETTINGS) as lab:

        def node_is_ready(namespace):
            (found,) = lab.objects("machines", "-n", namespace)["items"]
            return next(one["status"] for one in found["status"]["conditions"] if one["type"] == "NodeReady")

        lab.up()
        lab.run("provision", "cluster", "one", "--workers", "0")
        lab.run("provision", "cluster", "two", "--workers", "0", "--namespace", "b")
        lab.run("fault", "add", "node-1", "node-not-ready")
        eventually(lambda: node_is_ready("b") == "False")
        assert node_is_ready("metal3") == "True"
        lab.run("fault", "clear")
        eventually(lambda: node_is_ready("b") == "True")

        lab.run("deprovision", "cluster", "one")
        lab.run("verify", "--cluster")
        assert "cannot forget" in lab.run("provision", "cluster", "one", "--workers", "0", status=2).stderr
        lab.run("deprovision", "cluster")
        assert lab.objects("pods", "-n", "metal3")["items"] == []
