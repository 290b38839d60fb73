"""What a host lab fetches, and what it can do without."""

import shutil

import pytest

from tests.support import published_train, widgets
from tests.support.rig import public

pytestmark = pytest.mark.matrix


def test_a_node_image_that_cannot_be_had_is_only_a_warning(lab):
    lab.set(IMAGE_NAME="gone.qcow2")
    done = lab.run("configure")
    assert "the lab goes on without the node image" in done.stderr
    assert "httpd-infra" in lab.containers()
    assert any("lacks the node image gone.qcow2" in warning for warning in lab.json("status")["warnings"])


@published_train.needs_programs
def test_a_branch_gives_the_image_as_well_as_the_manifest(lab, tmp_path):
    published_train.publish(lab.machine)
    lab.set(DEVENV_CONTROLLERS="bmo", BMOBRANCH="main", **published_train.SETTINGS)
    assert "/metal3-io/baremetal-operator:main" in lab.run("plan").stdout

    fork = widgets.checkout(tmp_path / "fork")
    (fork / "Dockerfile").write_text(f"FROM {public.REGISTRY}/library/busybox\nCOPY go.mod /built-from-the-fork\n")
    widgets.commit(fork)
    shutil.copytree(fork, lab.file("/tmp/fork"))
    lab.set(BMOREPO="/tmp/fork", BOOTSTRAP_CLUSTER="kind")
    lab.run("prepare")
    (image,) = lab.root("docker images --format '{{.Repository}}' | grep baremetal-operator").split()
    assert "module" in lab.root(f"docker run --rm --network=none {image} cat /built-from-the-fork")
