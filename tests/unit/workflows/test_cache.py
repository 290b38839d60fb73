"""`cache list` and `cache prune`, on a cache of the test's own."""

import contextlib
import json
import os
import shutil
import subprocess
import threading

import pytest

from devenv import Lab
from devenv.backends import cache_use, git, tools
from devenv.backends.boot_images import built_node_image
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.cache_entries import entries
from devenv.backends.ironic_environment import ironic_environment
from devenv.backends.node_image import node_image
from devenv.backends.registry import Registry
from devenv.core import facts, kinds
from devenv.errors import DevenvError
from devenv.workflows import load, running
from devenv.workflows.target import Target
from tests.support import labs


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "the cache"


@pytest.fixture
def environ(tmp_path, cache):
    return {"HOME": str(tmp_path), "DEVENV_CACHE_DIR": str(cache)}


@pytest.fixture
def target(environ):
    return Target("mine", environ=environ)


@pytest.fixture
def prune(environ):
    """Returns the names of what went."""
    return lambda **options: {entry["name"] for entry in Lab(environ=environ).cache_prune(**options)["removed"]}


@pytest.fixture
def artifact(cache):
    def fill(folder):
        (folder / "file").write_bytes(os.urandom(100_000))

    return lambda prefix, inputs, build=fill: Artifact(prefix, cache / f"{prefix}{fingerprint(inputs)}", build)


def names(*artifacts):
    return {f"{one.path.parent.name}/{one.path.name}" for one in artifacts}


def mark_up(target):
    """Leaves no record in the cache, like release 9fcde1f."""
    ledger = facts.read_ledger(target.state_folder)
    ledger.set(facts.SETTINGS, load.resolve(target, {}).saved)
    ledger.set(facts.REMEMBERED, {})
    return ledger


def up(target, *artifacts):
    with running.changing(target):
        mark_up(target)
        for one in artifacts:
            one.ensure()


def test_each_edit_of_ironic_frees_the_last_and_down_frees_all(target, artifact, prune, cache):
    tool, old, new = artifact("tools/etcd-", "1"), artifact("ironic/", "old"), artifact("ironic/", "new")
    up(target, tool, old)
    assert prune() == set()
    up(target, new)
    assert prune(dry_run=True) == names(old)
    assert old.ready
    assert prune() == names(old)
    assert (tool.ready, old.path.exists(), new.ready) == (True, False, True)
    facts.read_ledger(target.state_folder).forget(facts.REMEMBERED)
    assert prune() == names(tool, new)
    shutil.rmtree(target.state_folder)
    prune()
    assert [path for path in cache.rglob("*") if path.is_file()] == []


def test_a_command_that_fails_frees_nothing(target, artifact, prune):
    up(target, artifact("ironic/", "old"))
    with pytest.raises(ZeroDivisionError):
        up(target, artifact("ironic/", "new", lambda folder: 1 / 0))
    assert prune() == set()


def test_a_lab_of_another_state_folder_counts(environ, tmp_path, artifact, prune):
    theirs = Target("theirs", environ=environ | {"XDG_STATE_HOME": str(tmp_path / "elsewhere")})
    up(theirs, artifact("ironic/", "theirs"))
    (entry,) = Lab(environ=environ).cache_list()["entries"]
    assert entry["used_by"] == [f"theirs (in {tmp_path}/elsewhere/devenv)"]
    (theirs.state_folder / "ledger.json").write_text("unreadable")
    artifact("ironic/", "stale").ensure()
    assert prune() == names(artifact("ironic/", "stale"))


def test_a_lab_without_a_record_keeps_what_it_may_use_until_the_next_up(target, artifact, prune, tmp_path, caplog):
    ironic, stale, tool = artifact("ironic/", "its"), artifact("ironic/", "stale"), artifact("tools/etcd-", "1")
    for one in ironic, stale, tool:
        one.ensure()
    mark_up(target)
    origin = tmp_path / ".local/share/devenv/mine/services/ironic/database.origin"
    origin.parent.mkdir(parents=True)
    origin.write_text(ironic.path.name)
    (target.state_folder / "lock").write_text(str(os.getpid()))
    assert prune() == set()
    (target.state_folder / "lock").unlink()
    assert prune() == names(stale)
    assert "mine keeps all that it may use" in caplog.text

    up(target, ironic)
    assert prune() == set()
    with running.changing(target):
        assert ironic.ready
        cache_use.seen_all()
    assert prune() == names(tool)


def test_backing_files_and_what_the_ledger_names_stay(target, artifact, prune, tmp_path):
    base, program, stale = (artifact("images/node-image-", inputs) for inputs in ("base", "program", "stale"))
    up(target, artifact("ironic/", "1"))
    pool = tmp_path / ".local/share/devenv/mine/pool"
    pool.mkdir(parents=True)
    for disk, backing, kind in (tmp_path / "middle", base.ensure() / "file", "raw"), (pool / "disk", "middle", "qcow2"):
        subprocess.run(["qemu-img", "create", "-qfqcow2", f"-F{kind}", f"-b{tmp_path / backing}", disk], check=True)
    details = {"program": str(program.ensure() / "file"), "env": {}}
    facts.read_ledger(target.state_folder).claim(kinds.MINIKUBE, "minikube", details)
    stale.ensure()
    assert prune() == names(stale)


def test_what_a_process_runs_stays_and_an_etcd_betrays_its_lab(artifact, prune):
    etcd, kubectl, stale = artifact("tools/etcd-", "1"), artifact("tools/kubectl-", "1"), artifact("ironic/", "1")
    for one in etcd, kubectl, stale:
        shutil.copy(shutil.which("sleep"), one.ensure())
    with contextlib.ExitStack() as stack:
        for running_one, removed in (kubectl, [etcd, stale]), (etcd, []):
            process = stack.enter_context(subprocess.Popen([running_one.path / "sleep", "600"]))
            stack.callback(process.kill)
            assert prune(dry_run=True) == names(*removed)
            process.kill()
            process.wait()
    assert prune() == names(etcd, kubectl, stale)


def test_what_a_running_command_has_looked_at_stays(target, artifact, prune):
    tool = artifact("tools/etcd-", "1")
    tool.ensure()
    with running.changing(target):
        assert tool.ready
        assert prune() == set()
    assert prune() == names(tool)


def test_a_download_stays_while_it_runs_and_goes_once_it_has_failed(artifact, prune, cache):
    def download(folder):
        (cache / "downloads").mkdir()
        (cache / "downloads" / f"{folder.name}.part").touch()
        assert prune() == set()
        raise DevenvError("cut off")

    image = artifact("images/node-image-", "1", download)
    with pytest.raises(DevenvError, match="cut off"):
        image.ensure()
    assert prune() == names(image)
    assert list((cache / "downloads").iterdir()) == []


def test_commands_find_whole_entries_beside_a_prune_that_never_rests(environ, artifact, prune):
    tool, done, removals = artifact("tools/etcd-", "1"), threading.Event(), []

    def keep_pruning():
        while not done.is_set():
            removals.extend(prune())

    pruner = threading.Thread(target=keep_pruning)
    pruner.start()
    try:
        while len(removals) < 10 and pruner.is_alive():
            with running.changing(Target("mine", environ=environ)):
                folder = tool.path if tool.ready else tool.ensure()
                done.wait(0.02)
                assert (folder / "file").stat().st_size == 100_000
            done.wait(0.05)
    finally:
        done.set()
        pruner.join()
    assert len(removals) >= 10


def test_what_is_not_devenvs_stays(artifact, prune, cache, tmp_path, environ):
    elsewhere = Artifact("another cache's", tmp_path / "other/tools" / f"etcd-{fingerprint('1')}", lambda folder: None)
    elsewhere.ensure()
    key = fingerprint("looks like ours")
    for name in (
        "notes",
        "images/mine.qcow2",
        f"ironic/{key}/x",
        f"builds/bmo-{key}/x",
        "downloads/a",
        "uv/CACHEDIR.TAG",
    ):
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).touch()
    (cache / "tools").symlink_to(elsewhere.path.parent)
    (cache / "ironic" / fingerprint("a link")).symlink_to(elsewhere.path)
    environ["XDG_CACHE_HOME"] = str(cache)
    before = set(tmp_path.rglob("*"))
    ours = artifact("ironic/", "1", lambda folder: (folder / "link").symlink_to(elsewhere.path))
    ours.ensure()
    assert prune() == names(ours)
    assert set(tmp_path.rglob("*")) == before


def test_the_names_that_devenv_gives_are_known_as_its_own(cache):
    made = [
        ironic_environment(cache, version=None, source=None, sushy_source=None, emulators=False),
        node_image(cache, "/images", "os.qcow2", "os-raw.img"),
        built_node_image(cache),
        git.clone(cache, "/repository", "a" * 40),
        Registry(cache, "linux/amd64").unpacked("bmo", "sha256:0").artifact,
        *(tools.pinned_program(name, cache).artifact for name in tools.package_by_program()),
    ]
    for one in made:
        Artifact(one.name, one.path, lambda folder: None).ensure()
    assert {entry.name for entry in entries(cache)} == names(*made)


def test_the_commands_print_tables_and_documents(tmp_path, cache, artifact):
    lab, stale = labs.Lab(tmp_path, DEVENV_CACHE_DIR=cache), artifact("ironic/", "1")
    assert "holds 0 bytes" in lab.run("cache", "list").stderr
    assert not cache.exists()
    stale.ensure()
    (entry,) = json.loads(lab.run("cache", "list", "--json").stdout)["entries"]
    assert ({entry["name"]}, entry["used_by"], entry["bytes"] // 100_000) == (names(stale), [], 1)
    assert entry["name"] in lab.run("cache", "prune", "--dry-run").stdout
    assert json.loads(lab.run("cache", "prune", "--json").stdout)["removed"] == [entry]
    assert not stale.path.exists()
