import os
import time

from devenv.backends import security_modules
from devenv.components.nodes.firmware import Firmware

OF_APPARMOR = 'apparmor="{}" operation="open" class="file" profile="dnsmasq" name="/a b" pid={} comm="dnsmasq"'
OF_SELINUX = 'avc:  denied  { search } for  pid=7 comm="qemu-kvm" name="pool" scontext=u:r:svirt_t:s0 tcontext=u:r:x_t'


def test_each_denial_is_told_once_with_the_newest_last():
    lines = [OF_APPARMOR.format("DENIED", 1), OF_SELINUX, OF_APPARMOR.format("DENIED", 2)]
    assert security_modules.denials_in([*lines, OF_APPARMOR.format("ALLOWED", 3).replace("/a", "/c")]) == [
        '{ search } comm="qemu-kvm" name="pool" scontext=u:r:svirt_t:s0 tcontext=u:r:x_t',
        'operation="open" profile="dnsmasq" name="/a b" comm="dnsmasq"',
    ]


def test_the_audit_log_counts_for_an_hour_and_none_is_not_the_same_as_empty(tmp_path, monkeypatch):
    monkeypatch.setattr(security_modules, "AUDIT_LOG", log := tmp_path / "audit.log")
    monkeypatch.setattr(security_modules.commands, "run", lambda *_, **__: "")
    assert security_modules.recent_denials() is None
    for age, count in (4000, 0), (60, 1):
        log.write_text(f"type=AVC msg=audit({time.time() - age:.3f}:12): {OF_SELINUX}\n")
        assert len(security_modules.recent_denials()) == count


def test_selinux_lets_qemu_read_all_the_firmware_and_the_disks_keep_their_labels(tmp_path, monkeypatch):
    firmware, disk, calls = Firmware(tmp_path), tmp_path / "node_0.qcow2", []
    files = {firmware.bios, *(file(secure=on) for file in (firmware.code, firmware.variables) for on in (False, True))}
    for file in *files, disk:
        file.touch()
    monkeypatch.setattr(security_modules, "SELINUX", tmp_path)
    monkeypatch.setattr(os, "getxattr", lambda *_: b"unconfined_u:object_r:usr_t:s0")
    monkeypatch.setattr(security_modules.commands, "run", calls.append)
    (change,) = security_modules.ensure_open_to_qemu([tmp_path])
    change.apply()
    assert [set(argv) for argv in calls] == [{"chcon", "--type=virt_image_t", tmp_path, *files}]
