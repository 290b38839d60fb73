"""The choice between a rootless lab and one that root makes, on machines that differ."""

import os
import platform

import pytest

from devenv.backends import machine, privileged
from devenv.config import restore
from devenv.core import kinds
from devenv.core.context import lab_id_of
from devenv.engine import Ledger
from devenv.errors import HostError, UsageError
from devenv.helper.places import Places
from devenv.labs import factory, rootless
from devenv.workflows import preflight


@pytest.fixture
def lab(tmp_path, monkeypatch):
    def assemble(*, uid=1000, forbidden=None, closed=(), may_sudo=True, made=None, **settings):
        monkeypatch.setattr(os, "geteuid", lambda: uid)
        monkeypatch.setattr(rootless, "why_no_user_namespaces", lambda: forbidden)
        monkeypatch.setattr(machine, "may_open", lambda device: device.name not in closed)
        monkeypatch.setattr(machine, "why_no_kvm", lambda rootless=False: "closed" * (rootless and "kvm" in closed))
        monkeypatch.setattr(privileged, "may_sudo", lambda: may_sudo)
        ledger = Ledger(tmp_path / "state")
        if made is not None:
            ledger.claim(kinds.SANDBOX, lab_id_of(ledger.folder), made)
        return factory.assemble(restore({"DEVENV_CONTROLLERS": "none", **settings}, {"HOME": str(tmp_path)}), ledger)

    return assemble


@pytest.mark.parametrize(
    ("situation", "is_rootless", "domain_type", "reason"),
    [
        ({}, True, "kvm", ""),
        ({"uid": 0}, False, "kvm", ""),
        ({"DEVENV_ROOTLESS": "false"}, False, "kvm", ""),
        ({"forbidden": "no"}, False, "kvm", "forbids user namespaces"),
        ({"closed": ["tun"]}, False, "kvm", "/dev/net/tun"),
        ({"closed": ["kvm"]}, False, "kvm", "/dev/kvm"),
        ({"closed": ["kvm"], "may_sudo": False}, True, "qemu", ""),
        ({"closed": ["kvm"], "DEVENV_ROOTLESS": "true"}, True, "qemu", ""),
        ({"closed": ["kvm", "tun"], "NODES_PLATFORM": "fake"}, True, "qemu", ""),
        ({"made": {}}, False, "kvm", ""),
        ({"made": {"rootless": True}, "uid": 0}, True, "kvm", ""),
    ],
)
def test_the_way_and_its_reason(lab, situation, is_rootless, domain_type, reason):
    assembly = lab(**situation)
    assert (not assembly.provider.needs_root(), assembly.lab.domain_type) == (is_rootless, domain_type)
    assert [reason in notice for notice in assembly.provider.notices()] == [True] * bool(reason)


def test_a_lab_that_is_up_keeps_its_way(lab):
    with pytest.raises(UsageError, match="was made with root"):
        lab(made={}, DEVENV_ROOTLESS="true").provider.validate()


def test_a_demand_that_the_kernel_refuses_is_an_error(lab):
    with pytest.raises(HostError, match=r"forbids user namespaces.*unset DEVENV_ROOTLESS"):
        preflight.require_fit(lab(forbidden="no", DEVENV_ROOTLESS="true"), boots_nodes=False)


def test_without_sudo_an_administrator_gets_the_command(lab, monkeypatch):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": "fedora"})
    monkeypatch.setattr(preflight.packages, "missing_packages", lambda _: ["qemu-kvm"])
    assembly, command = (
        lab(DEVENV_ROOTLESS="true"),
        "`sudo dnf install --assumeyes --setopt=install_weak_deps=False qemu-kvm`",
    )
    (finding,) = (one for one in preflight.of_the_system(assembly) if not one.ok)
    assert command in finding.describe()
    with pytest.raises(HostError) as refusal:
        preflight.get_root_to_install(assembly, ["qemu-kvm"])
    assert command in refusal.value.hint


def test_sockets_stay_at_home_unless_their_paths_would_not_work(tmp_path):
    home = tmp_path.parents[-1] / "home/someone/.local/state/devenv/default"
    assert Places("default-1", home).run == home / "run"
    for unfit in home / ("x" * 20), home.with_name("a b"):
        places = Places("default-1", unfit)
        assert (str(places.run), places.state.parent) == ("/tmp/devenv-default-1", unfit)
