"""The wheel holds everything that a lab needs, with no checkout near it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.labs import CHECKOUT, Lab, bundled


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--out-dir", folder, CHECKOUT)
    uv("venv", "--python", sys.executable, environment := folder / "environment")
    pins = CHECKOUT / "requirements/dev.txt"
    uv("pip", "install", "--python", environment, "--constraint", pins, next(folder.glob("*.whl")), "pytest-xdist")
    return environment


def run_pytest(environment, lab, text, *options):
    """The lab gives only its home and its settings."""
    (lab.folder / "test_hosts.py").write_text(text)
    argv = [environment / "bin/pytest", "test_hosts.py", *options]
    return subprocess.run(
        argv, cwd=lab.folder, env=lab.environment, capture_output=True, text=True, timeout=1200
    ).stdout


def test_the_plugins_example_runs_with_two_workers(environment, tmp_path):
    example = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/pytest.md").read_text(), re.DOTALL)[1]
    output = run_pytest(environment, lab := Lab(tmp_path), example, "-n", "2", "--log-level=INFO", "-rP")
    assert re.search(r"=+ 4 passed in", output), output
    assert set(re.findall(r"devenv\.pytest-(gw\d)", output)) == {"gw0", "gw1"}
    assert lab.json("list")["labs"] == []


FAILING = """
import pytest
pytestmark = pytest.mark.devenv(NODES_PLATFORM="fake", NUM_NODES=1)

def test_it_spoils_the_lab(devenv_lab):
    devenv_lab.provision_host("node-0")
    assert "spoilt" == "whole"

def test_the_next_one_has_it_reset(devenv_lab):
    assert devenv_lab.status()["nodes"][0]["state"] == "available"

@pytest.mark.devenv(NUM_NODES="many")
def test_a_wrong_setting(devenv_lab):
    pass
"""


@pytest.mark.matrix
def test_a_failed_test_leaves_its_bundle_and_the_next_a_clean_lab(environment, tmp_path):
    output = run_pytest(environment, lab := Lab(tmp_path), FAILING)
    assert re.search(r"=+ 1 failed, 1 passed, 1 error in", output), output
    assert re.search("did not come up.*NUM_NODES", output, re.DOTALL)
    (bundle,) = (tmp_path / "devenv-bundles").iterdir()
    assert str(bundle) in output
    assert '"state": "active"' in bundled(bundle)["status.json"]
    assert lab.json("list")["labs"] == []


SHARING = """
import pytest

@pytest.mark.parametrize("turn", [1, 2])
def test_the_lab_has_the_snapshots_state_and_is_never_reset(devenv_session_lab, turn):
    devenv_session_lab.exec("kubectl", "get", "configmap", f"turn-{turn - 1}")
    devenv_session_lab.exec("kubectl", "create", "configmap", f"turn-{turn}")
"""


@pytest.mark.matrix
def test_a_session_lab_starts_from_a_snapshot_and_can_be_kept(environment, tmp_path):
    with Lab(tmp_path, NODES_PLATFORM="fake", NUM_NODES=0) as lab:
        lab.up()
        lab.inside("kubectl", "create", "configmap", "turn-0")
        lab.run("snapshot", "save", "one")
        lab.run("snapshot", "export", "one", file := tmp_path / "one.snapshot")
    output = run_pytest(environment, lab, SHARING, f"--devenv-from={file}", "--devenv-keep")
    (kept,) = lab.json("list")["labs"]
    lab.run("down", "--purge", "--lab", kept["lab"])
    assert re.search(r"=+ 2 passed in", output), output
    assert kept["state"] == "running"


def test_the_plugin_imports_nothing_in_a_project_that_does_not_use_it(environment, tmp_path):
    text = "import sys\ndef test_it():\n    print(sorted(name for name in sys.modules if name.startswith('devenv')))\n"
    assert "['devenv', 'devenv.pytest_plugin']" in run_pytest(environment, Lab(tmp_path), text, "-s")


def test_a_lab_from_the_wheel_without_libvirts_bindings(environment, tmp_path):
    with Lab(tmp_path, NUM_NODES=1) as lab:
        lab.program = [environment / "bin/devenv"]
        lab.run("configure")  # With the bindings that it builds into the cache.
        assert lab.inside("virsh", "list", "--all", "--name").split() == ["node_0"]
        lab.run("down")
        lab.run("render", "rendered")
        assert (tmp_path / "rendered/libvirt/node_0.xml").exists()
        assert list(environment.glob("lib/*/site-packages/devenv/data/playbooks/packages.yml"))
        assert lab.up("--platform", "fake")["ready"]


@pytest.mark.matrix
@pytest.mark.parametrize(("version", "platform"), [("3.11", "fake"), ("3.12", "fake"), ("3.13", "libvirt")])
def test_a_lab_from_pip_and_git(tmp_path, version, platform):
    source = "metal3-devenv[libvirt] @ " * (platform == "libvirt") + f"git+file://{CHECKOUT}"
    pythons = [*Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), shutil.which(f"python{version}")]
    if not pythons[0]:
        pytest.skip(f"this machine has no Python {version}")
    subprocess.run([pythons[0], "-m", "venv", tmp_path / "environment"], check=True)
    subprocess.run([tmp_path / "environment/bin/pip", "install", "--quiet", source], check=True)
    with Lab(tmp_path, NUM_NODES=1, NODES_PLATFORM=platform) as lab:
        lab.program = [tmp_path / "environment/bin/devenv"]
        assert lab.up()["ready"]
