import subprocess
import sys

import pytest

from devenv.backends.tools import Tool, pinned_version, tool


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """Puts a `kind` on PATH that counts how often it is run."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(script):
        (tmp_path / "kind").write_text(f"#!/bin/sh\necho >>'{tmp_path}/runs'\n{script}\n")
        (tmp_path / "kind").chmod(0o755)

    return write


def test_the_users_tool_wins_while_it_has_the_pinned_version(on_path, tmp_path):
    on_path(f"echo kind v{pinned_version('kind')} go1.25.5 linux/amd64")
    assert tool("kind", tmp_path) == tool("kind", tmp_path) == Tool(tmp_path / "kind", None)
    assert (tmp_path / "runs").read_text() == "\n"
    on_path("echo kind v0.1.0")
    assert tool("kind", tmp_path).artifact


def test_a_broken_tool_on_path_is_passed_over(on_path, tmp_path):
    on_path("exit 1")
    kind = tool("kind", tmp_path)
    assert kind.path == kind.artifact.path / "bin/kind"


def test_tools_of_one_package_share_a_folder(on_path, tmp_path):
    assert tool("kube-apiserver", tmp_path).artifact.path == tool("kube-controller-manager", tmp_path).artifact.path


def test_asking_what_is_ready_imports_nothing_heavy_and_writes_nothing(on_path, tmp_path):
    script = """
import pathlib, sys
from devenv.backends import ironic_environment, tools, upstream_agent
cache = pathlib.Path(sys.argv[1])
assert not tools.tool("etcd", cache).artifact.ready
assert not ironic_environment.ironic_environment(
    cache, version=None, source=None, sushy_source=None, emulators=True
).ready
assert not {"httpx", "rattler", "uv"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert list(tmp_path.iterdir()) == []
