"""What differs on the systems that the tests cannot run on."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from devenv import Lab
from devenv.backends import machine
from devenv.backends.containers import Engine
from devenv.errors import HostError


def program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.fixture
def first_on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path


def lab_in(folder, **settings):
    return Lab(environ={"HOME": str(folder)}, DEVENV_CONTROLLERS="none", DEVENV_ISOLATED=True, **settings)


@pytest.mark.parametrize(("version", "flags"), [("3.4.4", "--remote "), ("4.3.1", "")])
def test_kind_reaches_the_socket_of_every_podman(first_on_path, version, flags):
    program(first_on_path, "podman", 'echo "$CONTAINER_HOST" "$@"')
    variables = Engine("podman", Path("/a.sock"), version, False, None).variables
    said = subprocess.check_output("podman ps", shell=True, env=os.environ | variables, text=True)
    assert said == f"unix:///a.sock {flags}ps\n"


def test_a_controller_that_qemu_lacks_is_refused(first_on_path):
    program(first_on_path, "qemu-system-x86_64", """echo 'name "virtio-scsi-pci", bus PCI'""")
    with pytest.raises(HostError, match="built without lsilogic"):
        lab_in(first_on_path, VM_SCSI_MODEL="lsilogic").plan()


def test_another_processor_is_refused_before_anything_is_installed(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    with pytest.raises(HostError, match="this one is aarch64"):
        lab_in(tmp_path).up(until="prepare")
    assert not (tmp_path / ".cache/devenv/tools").exists()


def test_only_the_nameservers_on_loopback_need_a_stand_in(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "RESOLV_CONF", file := tmp_path / "resolv.conf")
    assert machine.nameservers_on_loopback() == []
    file.write_text("# nameserver 127.0.0.1\nnameserver 192.0.2.1\nnameserver\t127.0.0.53\r\noptions edns0\n")
    assert machine.nameservers_on_loopback() == ["127.0.0.53"]
