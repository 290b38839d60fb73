"""A host lab pivots to a second kind cluster and back, with the real controllers and clusterctl."""

import json

import pytest

from tests.support import published_train
from tests.support.host_labs import HostLab
from tests.support.labs import changed_steps, eventually, states

IRONIC = "172.22.0.2"
SHAPES = {
    "plain": {},
    "irso": {"USE_IRSO": "true", "IRONIC_USE_MARIADB": "true"},
    "minikube": {"BOOTSTRAP_CLUSTER": "minikube"},
}


@published_train.needs_programs
@pytest.mark.parametrize("shape", SHAPES)
def test_a_provisioned_host_does_not_notice(lab_machine, shape):
    machine, settings = lab_machine("docker"), SHAPES[shape]
    published_train.publish(machine)
    with HostLab(machine, DEVENV_CONTROLLERS="all", NUM_NODES=1, **published_train.SETTINGS, **settings) as lab:
        if shape == "minikube":
            lab.on_minikube()
        before = machine.snapshot()
        lab.up()
        lab.run("provision", "host", "node-0")
        eventually(lambda: "DEVENV-CONFIG-DRIVE-READ" in lab.run("console", "node-0").stdout, seconds=600, pause=5)

        def traces():
            """A reboot would give the domain a new id, and would show on the console."""
            (host,) = json.loads(lab.run("exec", "--", "kubectl", "get", "bmh", "-A", "-ojson").stdout)["items"]
            history = host["status"]["operationHistory"] | {"register": None}
            return lab.root("virsh domid node_0"), lab.run("console", "node-0").stdout, history

        def holders():
            """Where Ironic's address is."""
            nodes = [name for name in lab.containers() if name.endswith(("-control-plane", "minikube"))]
            prefixes = {"host": ""} | {node: f"docker exec {node}" for node in nodes}
            return [name for name, prefix in prefixes.items() if f"{IRONIC}/" in lab.root(f"{prefix} ip address")]

        untouched, at_home = traces(), holders()
        assert len(at_home) == 1
        status = lab.json("pivot")
        assert (status["ready"], status["management"]["place"]) == (True, "second")
        assert (states(status), holders(), traces()) == ({"node-0": "provisioned"}, ["target-control-plane"], untouched)
        assert lab.objects("bmh", "-A")["items"] == []
        assert "ironic" not in lab.containers()
        assert changed_steps(lab.up()) == set()

        status = lab.json("repivot")
        assert (status["ready"], status["management"]["place"]) == (True, "bootstrap")
        assert (states(status), holders(), traces()) == ({"node-0": "provisioned"}, at_home, untouched)
        assert "target-control-plane" not in lab.containers()
        lab.run("deprovision", "host", "node-0")

        lab.kill_during("pivot", " target: done", 9)
        lab.run("down", "--purge")
        assert machine.snapshot()["containers"] == before["containers"]
