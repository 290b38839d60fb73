"""The wheel holds everything that a lab needs, with no checkout near it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.labs import CHECKOUT, Lab


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def test_a_lab_from_the_wheel_without_libvirts_bindings(tmp_path):
    environment = tmp_path / "environment"
    uv("build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
    uv("venv", "--python", sys.executable, environment)
    pins = CHECKOUT / "requirements/devenv.txt"
    uv("pip", "install", "--python", environment, "--constraint", pins, next(tmp_path.glob("*.whl")))

    with Lab(tmp_path, NUM_NODES=1) as lab:
        lab.program = [environment / "bin/devenv"]
        assert "its `libvirt` extra" in lab.run("up", status=3).stderr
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
