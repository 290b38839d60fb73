"""The pinned tools and Ironic's environment, from their real registries."""

import dataclasses
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from devenv.backends import tools
from devenv.backends.cache import fingerprint
from devenv.backends.ironic_environment import ironic_environment, pinned_version
from devenv.errors import DevenvError

CACHE = Path(os.environ.get("DEVENV_CACHE_DIR") or Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "devenv"))
CACHE = CACHE.expanduser()


def output(*argv, home):
    environment = {"PATH": os.defpath, "HOME": str(home)}
    return subprocess.run(argv, env=environment, cwd=home, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("name", tools.package_by_program())
def test_each_tool_runs_and_is_recognised_on_path(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    ours = tools.tool(name, CACHE)
    ours.artifact.ensure()
    monkeypatch.setenv("PATH", str(ours.path.parent))
    assert tools.tool(name, tmp_path) == tools.Tool(ours.path, None)


def test_a_package_with_another_checksum_is_refused(tmp_path):
    package = dataclasses.replace(tools.package_by_program()["kind"], sha256="0" * 64)
    with pytest.raises(DevenvError, match=f"{package.label}.* has the wrong checksum"):
        tools.install(package, tmp_path, tmp_path)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_ironics_environment_is_compiled_and_works_from_a_copy(tmp_path):
    built = ironic_environment(CACHE, version=None, source=None, sushy_source=None, emulators=True).ensure()
    copy = tmp_path / "another place"
    subprocess.run(["cp", "-a", built, copy], check=True)
    assert output(copy / "bin/ironic-dbsync", "--version", home=tmp_path).strip() == pinned_version()
    script = "import libvirt, pymysql, sushy_tools, virtualbmc, ironic; print(ironic.__file__)"
    assert output(copy / "bin/python", "-B", "-c", script, home=tmp_path).startswith(str(copy))
    assert not [path for path in copy.glob("bin/*") if not path.is_symlink() and bytes(built) in path.read_bytes()]
    assert list(copy.glob("lib/*/site-packages/ironic/drivers/__pycache__/ipmi.*.pyc"))
    with closing(sqlite3.connect(shutil.copy(copy / "empty.sqlite", tmp_path))) as database:
        assert database.execute("select count(*) from nodes").fetchall() == [(0,)]


def test_a_checkout_that_does_not_build_is_explained_by_uv_and_left_alone(tmp_path):
    checkout = tmp_path / "ironic"
    checkout.mkdir()
    (checkout / "setup.py").write_text("open('litter', 'w'); raise SystemExit('a typo in my edit')")
    before = fingerprint(checkout)
    environment = ironic_environment(
        tmp_path / "cache", version=None, source=checkout, sushy_source=None, emulators=False
    )
    with pytest.raises(DevenvError, match=r"(?s)uv failed.*a typo in my edit"):
        environment.ensure()
    assert not environment.ready
    assert fingerprint(checkout) == before


@pytest.mark.matrix
def test_an_older_ironic_gets_libraries_that_it_starts_with(tmp_path):
    built = ironic_environment(CACHE, version="37.0", source=None, sushy_source=None, emulators=True).ensure()
    assert output(built / "bin/ironic-dbsync", "--version", home=tmp_path).startswith("37.0.")
