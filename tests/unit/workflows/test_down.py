import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from devenv import Lab
from devenv.backends.files import ensure_copied
from devenv.core import facts, kinds
from devenv.engine.ledger import Kind, Ledger, Resource
from devenv.labs.host.removal import REMOVERS
from devenv.workflows.down import FILES


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / ".local/state/devenv/test")


@pytest.fixture
def lab(tmp_path):
    return Lab("test", environ={"HOME": str(tmp_path)})


def test_a_resource_of_an_unknown_kind_is_named_and_stays_while_the_rest_goes(lab, ledger, tmp_path, caplog):
    for name in "older", "newer":
        (tmp_path / name).touch()
        ledger.claim(kinds.PATH, tmp_path / name)
        ledger.claim(Kind("hologram"), "one")
    lab.down()
    assert [path.name for path in tmp_path.iterdir()] == [".local"]
    assert "hologram one stays" in caplog.text
    assert [resource.kind for resource in Ledger.read(ledger.folder).resources] == ["hologram"]

    lab.down(purge=True)
    assert not ledger.folder.exists()


def test_only_what_is_declared_to_survive_does(lab, ledger, tmp_path):
    for fact in facts.SETTINGS, facts.VERSIONS, facts.REMEMBERED, facts.DISKS, facts.CONTROLLER.of("bmo"):
        ledger.set(fact, {"a": "b"})
    ledger.set(facts.HAD_CONTROLLERS, True)
    for kind in kinds.PATH, kinds.RETAINED_PATH:
        (tmp_path / kind.name).touch()
        ledger.claim(kind, tmp_path / kind.name)
    lab.down()
    assert set(json.loads(ledger.path.read_text())["facts"]) == {"settings", "versions", "had controllers"}
    assert {path.name for path in tmp_path.iterdir()} == {".local", "keepsake"}


def test_every_declared_kind_can_be_removed():
    assert {*FILES, kinds.SANDBOX.name, *(kind.name for kind in REMOVERS)} == set(kinds.BY_NAME)


def kill_while_writing(path):
    code = (
        "import os, pathlib, sys; from devenv.engine.atomic import write_atomically;"
        "os.fchmod = lambda *_: os.kill(os.getpid(), 9); write_atomically(pathlib.Path(sys.argv[1]), b'secret')"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL


@pytest.mark.parametrize("is_first_write", [True, False])
def test_a_write_that_was_killed_leaves_nothing(lab, ledger, tmp_path, is_first_write):
    work = tmp_path / "work"
    work.mkdir()
    (work / ".kubeconfig.original").write_text("the user's")
    if not is_first_write:
        ledger.claim(kinds.PATH, work / "kubeconfig")
        ledger.claim(kinds.RETAINED_PATH, work / "[a].key")
        ledger.claim(kinds.PATH, work / "image.raw")
        kill_while_writing(work / "kubeconfig")
        kill_while_writing(work / "[a].key")
        with pytest.raises(ZeroDivisionError):
            next(ensure_copied(Path(__file__), work / "image.raw", lambda _, part: (part.touch(), 1 / 0))).apply()
    kill_while_writing(ledger.path)
    (ledger.folder / ".ledger.json.k3x_9qpa").write_text("as release 9fcde1f left it")

    lab.down(purge=True)

    assert not ledger.folder.exists()
    assert [path.name for path in work.iterdir()] == [".kubeconfig.original"]


def test_a_killed_write_leaves_nothing_beside_the_users_own_files(tmp_path):
    context = {"file": str(tmp_path / "config"), "previous": "", "made_file": True}
    kill_while_writing(tmp_path / "config")
    kill_while_writing(tmp_path / "clusterctl.yaml")
    REMOVERS[kinds.CONTEXT](Resource(kinds.CONTEXT.name, "kind-kind", context))
    REMOVERS[kinds.PROVIDER_ENTRY](Resource(kinds.PROVIDER_ENTRY.name, str(tmp_path / "clusterctl.yaml")))
    assert list(tmp_path.iterdir()) == []
