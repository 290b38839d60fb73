"""Labs in a cluster that the test made, as a user's team would have."""

import pytest

from tests.support import published_train
from tests.support.host_labs import HostLab
from tests.support.labs import changed_steps, states
from tests.support.rig import node_image, public

pytestmark = pytest.mark.matrix

LISTED = "namespaces,crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations,secrets,deployments,roles"


@pytest.fixture(scope="module")
def machine(lab_machine):
    machine, image = lab_machine("docker"), f"{public.REGISTRY}/kindest/node:{node_image.VERSION}"
    machine.run(["kind", "create", "cluster", "--name=team", f"--image={image}", "--wait=300s"])
    machine.run(["sh", "-ec", "kubectl create namespace metal3; kubectl create secret generic theirs -n metal3"])
    yield machine
    machine.run(["sh", "-ec", "kind delete cluster --name=team; docker network rm kind"])


@pytest.fixture
def lab(machine):
    with HostLab(machine, BOOTSTRAP_CLUSTER="existing", NODES_PLATFORM="fake", NUM_NODES=1) as lab:
        yield lab


def contents(lab):
    return lab.command("kubectl", "get", LISTED, "--all-namespaces", "-oname").stdout, lab.root("cat ~/.kube/config")


def test_it_asks_first_and_takes_back_only_its_own(lab):
    before = contents(lab), lab.machine.snapshot()
    assert "the cluster of the context kind-team (https://127.0.0.1:" in lab.run("up", status=2).stderr
    assert (contents(lab), lab.machine.snapshot()) == before
    assert states(lab.up("--yes")) == {"node-0": "available"}
    assert lab.objects("bmh/node-0", "-n", "metal3")
    assert changed_steps(lab.up()) == set()
    lab.run("down")
    assert (contents(lab), lab.machine.snapshot()) == before


@published_train.needs_programs
def test_with_the_controllers(lab):
    published_train.publish(lab.machine)
    lab.set(DEVENV_CONTROLLERS="all", DEVENV_YES="true", **published_train.SETTINGS)
    before = contents(lab)
    assert states(lab.up()) == {"node-0": "available"}
    assert changed_steps(lab.up()) == set()
    lab.run("down")
    assert contents(lab) == before
