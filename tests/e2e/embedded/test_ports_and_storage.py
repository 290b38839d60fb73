"""A lab's ports, ledger, working folder and disk, and what happens when they are taken away. The nodes are fake."""

import contextlib
import os
import shutil
import socket
import subprocess

import psutil
import pytest

from tests.support.labs import CACHE, Lab, as_root, changed_steps
from tests.support.sharing import shared_fixtures

pytestmark = pytest.mark.matrix


def listeners_on_the_host(lab):
    """Those of the lab's processes: other tests may listen at the same time."""
    first = lab.first_process()
    owners = [f"pid={process.pid}," for process in (first, *first.children(recursive=True))]
    lines = as_root("ss", "--no-header", "--listening", "--numeric", "--tcp", "--udp", "--processes").splitlines()
    return {line.split()[4] for line in lines if any(owner in line for owner in owners)}


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    disk = tmp_path_factory.mktemp("disk")
    as_root("mount", "-t", "tmpfs", "-o", f"size=1g,uid={os.getuid()}", "tmpfs", disk)
    try:
        with Lab(disk, NODES_PLATFORM="fake", NUM_NODES=1) as lab:
            lab.up()
            yield lab
    finally:
        as_root("umount", "--lazy", disk)


shared_lab, lab = shared_fixtures(new_lab)


@pytest.fixture
def configured_lab(tmp_path):
    with Lab(tmp_path, NODES_PLATFORM="fake", NUM_NODES=1) as lab:
        lab.run("configure")
        yield lab


@contextlib.contextmanager
def full_disk(lab):
    filler = lab.folder / "filler"
    # The services write meanwhile, so the free space cannot be known beforehand.
    filling = subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=1M", "count=2048"], capture_output=True)
    assert filling.returncode, "the disk is not full"
    yield
    filler.unlink()


def test_only_its_two_endpoints_listen_on_the_host_and_no_command_line_has_a_password(lab):
    addresses = listeners_on_the_host(lab)
    assert addresses == {url.partition("//")[2] for url in lab.json("status")["endpoints"].values()}
    assert all(address.startswith("127.0.0.1:") for address in addresses)
    assert lab.json("env")["IRONIC_PASSWORD"] not in as_root("ps", "-eww", "-o", "args")


def test_the_folder_for_virtual_media_is_there_before_nodes_can_race_to_make_it(lab):
    assert list((lab.working_dir / "ironic/html/redfish").iterdir()) == []


def test_a_port_that_was_taken_meanwhile_is_replaced(lab):
    endpoint = lab.json("status")["endpoints"]["kubernetes"]
    lab.reboot()
    with socket.create_server(("127.0.0.1", int(endpoint.rpartition(":")[2]))):
        assert lab.up()["endpoints"]["kubernetes"] != endpoint
        assert lab.objects("baremetalhost", "node-0")


def test_without_its_ledger_up_finds_the_lab_with_its_data(lab):
    lab.kubectl("create", "configmap", "keepsake")
    lab.ledger.unlink()
    assert not changed_steps(lab.up()) & {"namespaces", "hosts"}
    assert lab.objects("configmap", "keepsake")


def test_a_removed_working_folder_is_named_and_can_be_put_back(lab):
    with lab.suspended("ironic", "simulator"):  # They would make a new one as they write.
        lab.working_dir.rename(aside := lab.folder / "aside")
        assert "was removed while the lab was up" in lab.run("up", status=2).stderr
        aside.rename(lab.working_dir)
    assert changed_steps(lab.up()) == set()


@pytest.mark.spoils_lab
def test_a_full_disk_is_named_and_down_still_works(lab):
    ledger, ironic = lab.ledger.read_bytes(), psutil.Process(lab.pids()["ironic"])
    with full_disk(lab):
        assert "found 0 MiB, needed 32 MiB" in lab.run("up", "--nodes", "2", status=3).stderr
        assert lab.ledger.read_bytes() == ledger
        lab.run("down")
    assert not ironic.is_running()
    assert lab.resources() == [resource for resource in lab.resources() if resource["kind"] in ("keepsake", "folder")]


def test_down_works_without_the_working_folder(configured_lab):
    lab = configured_lab
    portal = psutil.Process(lab.pids()["portal"])
    shutil.rmtree(lab.working_dir)
    lab.run("down")
    assert not portal.is_running()
    lab.run("configure")


def test_down_goes_on_past_what_it_cannot_remove_and_lists_it(configured_lab):
    lab = configured_lab
    portal, busy = psutil.Process(lab.pids()["portal"]), lab.working_dir / "ironic_nodes.json"
    as_root("mount", "--bind", busy, busy)
    try:
        assert f"some of the lab is left:\n  {busy}: " in lab.run("down", status=1).stderr
    finally:
        as_root("umount", busy)
    assert not portal.is_running()
    assert [one["name"] for one in lab.resources() if one["kind"] == "path"] == [str(busy)]
    lab.run("down")
    assert not busy.exists()


def test_purge_keeps_a_folder_that_the_lab_did_not_make(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("mine")
    with Lab(tmp_path, NODES_PLATFORM="fake", WORKING_DIR=tmp_path / "mine") as lab:
        lab.run("configure")
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["notes"]


def test_two_labs_fill_one_cache_at_once(tmp_path):
    labs = [Lab(tmp_path, name, NODES_PLATFORM="fake", DEVENV_CACHE_DIR=tmp_path / "cache") for name in ("one", "two")]
    (tmp_path / "cache").mkdir()
    for kept in CACHE.iterdir():
        if kept.name != "tools":
            (tmp_path / "cache" / kept.name).symlink_to(kept)
    processes = [lab.start("fetch") for lab in labs]
    reports = [process.communicate(timeout=900)[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], reports
    assert any("waiting for another command to finish" in report for report in reports)
    assert "creating" not in labs[0].run("fetch").stderr
