"""The wheel holds everything that a lab needs, with no checkout near it."""

import subprocess
import sys

from tests.labs import CHECKOUT, Lab


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def test_a_lab_from_the_wheel_without_libvirts_bindings(tmp_path):
    environment = tmp_path / "environment"
    uv("build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
    uv("venv", "--python", sys.executable, environment)
    pins = CHECKOUT / "requirements/devenv.txt"
    uv("pip", "install", "--python", environment, "--constraint", pins, next(tmp_path.glob("*.whl")))

    with Lab(tmp_path, NUM_NODES=1) as lab:
        lab.command = [environment / "bin/devenv"]
        assert "its `libvirt` extra" in lab.run("up", status=3).stderr
        lab.run("render", "rendered")
        assert (tmp_path / "rendered/libvirt/node_0.xml").exists()
        assert list(environment.glob("lib/*/site-packages/devenv/data/playbooks/packages.yml"))
        assert lab.up("--platform", "fake")["ready"]
