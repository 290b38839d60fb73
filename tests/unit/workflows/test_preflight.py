"""What a lab already has does not count against it."""

import shutil

import pytest

from devenv import Lab

MIB = 2**20


@pytest.fixture
def space(tmp_path, monkeypatch):
    """The finding on the disk of a lab of two VMs, when so many MiB are free."""

    def finding(free):
        usage = shutil.disk_usage(tmp_path)._replace(free=free * MIB)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        lab = Lab(environ={"HOME": str(tmp_path)}, WORKING_DIR=tmp_path / "lab", DEVENV_CONTROLLERS="none")
        return next(one for one in lab.doctor()["findings"] if one["subject"].startswith("free space"))

    return finding


def make(path, mebibytes=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * mebibytes * MIB)


def test_only_what_is_still_to_be_made_counts(space, tmp_path):
    assert (space(1023)["ok"], space(1024)["ok"]) == (False, True)
    make(tmp_path / "lab/pool/node_0.qcow2", 2)
    assert (space(767)["ok"], space(768)["ok"]) == (False, True)
    make(tmp_path / "lab/services/etcd/data", 10)
    assert (space(757)["ok"], space(758)["ok"]) == (False, True)
    make(tmp_path / "lab/kubeconfig")
    make(tmp_path / "lab/pool/node_1.qcow2")
    assert (space(0)["ok"], space(40)["ok"]) == (False, True)


def test_a_shortage_is_not_rounded_away(space):
    assert (space(1020)["found"], space(1020)["needed"]) == ("1020 MiB", "1024 MiB")
