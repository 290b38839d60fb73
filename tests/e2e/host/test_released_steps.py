"""The steps of a release's host labs still have their names."""

import pytest

from tests.support import releases
from tests.support.host_labs import HostLab

SHAPES = {
    "kind": {},
    "controllers": {"DEVENV_CONTROLLERS": "all"},
    "irso": {"USE_IRSO": "true"},
    "fake": {"NODES_PLATFORM": "fake"},
    "minikube": {"BOOTSTRAP_CLUSTER": "minikube", "DEVENV_CONTROLLERS": "all"},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_planned_steps(release, lab_machine, shape):
    lab = HostLab(lab_machine("docker"), **SHAPES[shape])
    lab.environment["DEVENV_CACHE_DIR"] = "/tmp/empty-cache"  # A plan leaves out the steps of what is cached.
    released = releases.planned_steps(release.at(lab))
    assert "cluster" in released
    assert released - releases.planned_steps(lab) == set()
