"""Pruning a cache of the test's own, beside a lab that a release has made."""

import json
import subprocess

import pytest

from devenv.backends.cache import Artifact, fingerprint
from devenv.workflows.cache_users import processes_using
from tests.support.labs import CACHE, Lab, changed_steps

pytestmark = pytest.mark.matrix

FAKE = {"NODES_PLATFORM": "fake", "NUM_NODES": 1}


def copy_of_the_cache(folder):
    """With what a lab of fake nodes needs. Pruning only unlinks, so the files can be shared."""
    shared = Lab(folder, "cache", **FAKE)
    shared.run("prepare")
    (record,) = (path for path in CACHE.glob("labs/cache-*") if str(folder) in path.read_text())
    for entry in json.loads(record.read_text())["entries"]:
        (section := folder / "cache" / entry.split("/")[-2]).mkdir(parents=True, exist_ok=True)
        if subprocess.run(["cp", "--archive", "--link", entry, section], capture_output=True).returncode:
            subprocess.run(["cp", "--archive", entry, section], check=True)
    record.unlink()
    return folder / "cache"


def entries(cache):
    return {str(path.parent.relative_to(cache)) for path in cache.glob("*/*/.complete")}


def prune(lab, cache):
    assert lab.settings["DEVENV_CACHE_DIR"] == cache != CACHE
    return {entry["name"] for entry in json.loads(lab.run("cache", "prune", "--json").stdout)["removed"]}


def test_a_lab_keeps_what_it_uses_through_a_reboot_and_an_upgrade(release, tmp_path):
    cache = copy_of_the_cache(tmp_path)
    needed = entries(cache)
    old_ironic, old_tool = f"ironic/{fingerprint('old')}", f"tools/etcd-3.0.0-{fingerprint('old')}"
    for name in old_ironic, old_tool:
        Artifact(name, cache / name, lambda folder: None).ensure()

    with Lab(tmp_path, "cache", DEVENV_CACHE_DIR=cache, **FAKE) as lab:
        release.at(lab).up()
        stranger = Lab(tmp_path, "stranger", DEVENV_CACHE_DIR=cache)
        stranger.environment["XDG_STATE_HOME"] = str(tmp_path / "elsewhere")
        assert prune(stranger, cache) == set()
        running = processes_using(cache).keys()
        assert {name.partition("/")[0] for name in running} == {"ironic", "tools"}
        of_the_release = entries(cache) - needed - {old_ironic, old_tool}
        lab.reboot()
        assert prune(lab, cache) == {old_ironic} | {name for name in needed - running if name.startswith("ironic/")}
        assert changed_steps(release.at(lab).up()).isdisjoint({"tools", "ironic-environment"})

        assert "tools" not in changed_steps(lab.up())
        lab.reboot()
        assert prune(stranger, cache) == {old_tool} | of_the_release
        lab.run("down")
        assert prune(lab, cache) == needed | {"uv"}  # The upgrade has installed an Ironic.
