"""Modes under the loosest umask and the strictest."""

import os
import stat

import pytest

from devenv import Lab
from devenv.backends import commands
from devenv.backends.cache import Artifact
from devenv.engine import Change, Step, Together, runner
from devenv.engine.ledger import locked


@pytest.fixture(params=[0o000, 0o077], ids=oct)
def umask(request, tmp_path):
    before = os.umask(request.param)
    yield request.param
    assert os.umask(before) == request.param


def modes(folder):
    return {(path.is_dir(), oct(stat.S_IMODE(path.stat().st_mode))) for path in folder.rglob("*")}


USUAL = {(True, "0o755"), (False, "0o644")}


def test_whatever_a_step_makes_has_the_usual_modes_and_the_callers_umask_stays(tmp_path, umask):
    def build(folder):
        (folder / "a/b").mkdir(parents=True)
        (folder / "a/b/file").write_text("")

    together = Together([Change("create", "entry", Artifact("entry", tmp_path / "cache/entry", build).ensure)])
    runner.run([Step("step", "prepare", lambda: iter([together]))], lambda event: None)
    assert modes(tmp_path) == USUAL


def test_so_has_what_is_made_outside_a_step(tmp_path, umask):
    Lab(environ={"HOME": str(tmp_path)}).render(tmp_path / "deep/down")
    commands.run(["sh", "-c", "mkdir made && touch made/file"], cwd=tmp_path)
    assert USUAL <= modes(tmp_path) <= USUAL | {(False, "0o600")}


def test_a_labs_state_is_private(tmp_path, umask):
    with locked(tmp_path / "state/devenv/lab"):
        assert modes(tmp_path) == {(True, "0o755"), (True, "0o700"), (False, "0o600")}
