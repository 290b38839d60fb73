"""The GitHub Action's script, called as action.yml calls it."""

import subprocess

import pytest

from tests.support.labs import CHECKOUT, Lab, bundled

pytestmark = pytest.mark.matrix


def test_the_second_job_starts_from_the_snapshot_of_the_first(tmp_path):
    with Lab(tmp_path, "ci") as lab:
        runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "output")}

        def step(name, status=0, **variables):
            environment = lab.environment | runner | {"OPTIONS": "--platform fake --nodes 1"} | variables
            done = subprocess.run([CHECKOUT / ".github/lab.sh", name], env=environment, capture_output=True, text=True)
            assert done.returncode == status, done.stderr
            return done.stdout + done.stderr

        def keys(**variables):
            step("keys", **variables)
            return dict(line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())

        first = keys()
        assert keys(OPTIONS="--platform fake --nodes 2")["snapshot"] != first["snapshot"]
        step("up", SNAPSHOT=first["file"])
        host = lab.objects("bmh", "node-0", "-n", "metal3")["metadata"]["uid"]
        step("down")

        assert keys() == first
        assert "::warning" not in step("up", SNAPSHOT=first["file"])
        assert lab.objects("bmh", "node-0", "-n", "metal3")["metadata"]["uid"] == host
        commands = 'devenv wait node-0 --for available; echo "in $KUBECONFIG"; false; echo unreached'
        said = step("run", 1, COMMANDS=commands)
        assert f"in {lab.working_dir}/kubeconfig" in said
        assert "unreached" not in said
        step("bundle")
        assert "status.json" in bundled(tmp_path / "devenv-ci.tar.gz")
