"""The built images, booted by QEMU under software emulation, on networks that lead nowhere."""

import hashlib
import json
import os
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from devenv.backends import boot_images, machine
from devenv.backends.boot_images.debian import Debian
from devenv.backends.commands import find_program, run
from devenv.engine.waiting import wait_for
from tests.support.web import serving

CACHE = Path(os.environ.get("DEVENV_CACHE_DIR") or Path.home() / ".cache/devenv")
OVMF = Path("/usr/share/OVMF")
IRONIC = "10.0.2.100:6385"

pytestmark = pytest.mark.skipif(
    not (find_program("qemu-system-x86_64") and find_program("xorriso") and OVMF.is_dir()),
    reason="needs QEMU, OVMF and xorriso",
)


class Guest:
    def __init__(self, folder, options, secure_boot):
        self.serial = folder / "serial.log"
        self.serial.touch()
        machine = ["-machine", "q35,smm=on", "-accel", "tcg", "-m", "512", "-nodefaults", "-display", "none"]
        if secure_boot:
            variables = shutil.copy(OVMF / "OVMF_VARS_4M.ms.fd", folder)
            machine += ["-drive", f"if=pflash,format=raw,readonly=on,file={OVMF}/OVMF_CODE_4M.ms.fd"]
            machine += ["-drive", f"if=pflash,format=raw,file={variables}"]
            machine += ["-global", "driver=cfi.pflash01,property=secure,value=on"]
        argv = ["qemu-system-x86_64", *machine, "-monitor", "stdio", "-serial", f"file:{self.serial}", *options]
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)

    @property
    def console(self):
        return self.serial.read_text(errors="replace")

    def wait(self, what, condition):
        try:
            wait_for(what, lambda: condition() or self.process.poll() is not None, timeout=600)
        finally:
            print(self.console)
        assert condition(), f"QEMU ended before {what}"

    def obeys_the_power_button(self):
        assert self.process.poll() is None
        self.process.communicate("system_powerdown\n", timeout=120)
        return "reboot: Power down" in self.console


@pytest.fixture
def boot(tmp_path):
    guests = []

    def start(*options, secure_boot=False):
        guests.append(Guest(tmp_path, options, secure_boot))
        return guests[-1]

    yield start
    for guest in guests:
        guest.process.kill()
        guest.process.wait()


@pytest.fixture
def callback():
    """A server that keeps what the agent posts, and the QEMU option that leads to it."""
    reports = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reports.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(503)

    with serving(Handler) as server:
        busybox = Debian(CACHE).boot / "bin/busybox"
        yield reports, f"guestfwd=tcp:{IRONIC}-cmd:{busybox} nc 127.0.0.1 {server.server_port}"


def make_iso(iso, files, *options):
    folder = iso.with_suffix("")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.read_bytes() if isinstance(content, Path) else content.encode())
    run(["xorriso", "-as", "mkisofs", "-r", "-J", *options, "-o", iso, folder])
    return iso


def blank_disk(name, gib):
    return ["-blockdev", f"driver=null-co,node-name={name},size={gib << 30},read-zeroes=on"]


@pytest.mark.matrix
def test_the_agent_boots_from_a_cd_with_secure_boot_and_reports_every_kind_of_device(boot, callback, tmp_path):
    agent = boot_images.small_agent(CACHE).ensure()
    reports, forward = callback
    arguments = f"console=ttyS0 quiet ipa-inspection-callback-url=http://{IRONIC}/v1/continue"
    arguments += " ipa-inspection-collectors=default,logs cryptomgr.notests no_timer_check"
    files = {
        "vmlinuz": agent / "ironic-python-agent.kernel",
        "initrd": agent / "ironic-python-agent.initramfs",
        "boot/grub/efiboot.img": boot_images.boot_loaders(CACHE).ensure() / "esp.img",
        "EFI/BOOT/grub.cfg": f"linux /vmlinuz {arguments}\ninitrd /initrd\nboot\n",
    }
    iso = make_iso(tmp_path / "agent.iso", files, "-e", "boot/grub/efiboot.img", "-no-emul-boot")
    guest = boot(
        *("-drive", f"if=none,id=cd,media=cdrom,file={iso}", "-device", "ide-cd,drive=cd,bus=ide.0,bootindex=0"),
        *("-device", "pcie-root-port,id=slot1,chassis=1", "-device", "virtio-net,bus=slot1,netdev=lab"),
        *("-netdev", f"user,id=lab,restrict=on,{forward}"),
        *("-device", "e1000,addr=10,netdev=second", "-netdev", "user,id=second,restrict=on,net=10.0.3.0/24"),
        *("-device", "rtl8139,addr=11,netdev=third", "-netdev", "user,id=third,restrict=on,net=10.0.4.0/24"),
        *("-device", "e1000e,addr=12"),
        *(*blank_disk("a", 5), "-device", "virtio-blk,drive=a"),
        *(*blank_disk("b", 6), "-device", "virtio-scsi,id=virtio", "-device", "scsi-hd,bus=virtio.0,drive=b"),
        *(*blank_disk("c", 7), "-device", "lsi53c895a,id=lsi", "-device", "scsi-hd,bus=lsi.0,drive=c"),
        *(*blank_disk("d", 8), "-device", "ide-hd,bus=ide.1,drive=d"),
        secure_boot=True,
    )
    guest.wait("the inventory", lambda: reports)

    inventory = reports[0]["inventory"]
    assert reports[0]["error"] is None
    assert inventory["boot"]["current_boot_mode"] == "uefi"
    assert inventory["memory"]["physical_mb"] == 512
    assert sorted(disk["size"] >> 30 for disk in inventory["disks"]) == [5, 6, 7, 8]
    assert {nic["name"]: nic["ipv4_address"] for nic in inventory["interfaces"]} == {
        "enp1s0": "10.0.2.15",
        "enp0s16": "10.0.3.15",
        "enp0s17": "10.0.4.15",
        "enp0s18": None,
    }
    assert guest.obeys_the_power_button()


@pytest.mark.parametrize(("secure_boot", "device"), [(False, "virtio-blk"), (True, "ide-hd")], ids=["bios", "uefi"])
def test_the_disk_boots_and_prints_its_config_drive(boot, tmp_path, secure_boot, device):
    image = boot_images.test_disk(CACHE).ensure() / "test-image.qcow2"
    files = {"openstack/latest/meta_data.json": '{"name": "node-7"}', "openstack/latest/user_data": "hello $USER"}
    drive = make_iso(tmp_path / "drive.iso", files, "-V", "config-2")
    guest = boot(
        *("-drive", f"if=none,id=root,snapshot=on,file={image}", "-device", f"{device},drive=root,bootindex=0"),
        *("-drive", f"if=none,id=config,format=raw,file={drive}"),
        *("-device", "virtio-scsi", "-device", "scsi-hd,drive=config"),
        secure_boot=secure_boot,
    )
    guest.wait("the search for a config drive", lambda: "CONFIG-DRIVE" in guest.console)

    assert "DEVENV-TEST-IMAGE-UP" in guest.console
    assert '{"name": "node-7"}' in guest.console
    assert "hello $USER" in guest.console
    assert guest.obeys_the_power_button()


def log_in(port, key, command, user="root"):
    options = "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=ERROR", "-oBatchMode=yes"
    return run(["ssh", *options, "-F", "none", "-i", key, "-p", str(port), f"{user}@127.0.0.1", command], timeout=120)


@pytest.fixture
def login(tmp_path):
    """A port, a private key, its public key, and the QEMU options of a NIC that the port leads to."""
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key := tmp_path / "key"])
    nic = f"user,id=lab,restrict=on,hostfwd=tcp:127.0.0.1:{(port := machine.free_port())}-:22"
    return port, key, key.with_suffix(".pub").read_text().strip(), ["-netdev", nic, "-device", "virtio-net,netdev=lab"]


def test_the_disk_runs_its_user_data_and_takes_ssh(boot, login, tmp_path):
    port, key, public, nic = login
    image = boot_images.test_disk(CACHE).ensure() / "test-image.qcow2"
    script = "#!/bin/sh\nmkfs.ext4 -q /dev/vdb && mount /dev/vdb /mnt\n"
    script += f"mkdir /root/.ssh\necho {public} >/root/.ssh/authorized_keys"
    drive = make_iso(tmp_path / "drive.iso", {"openstack/latest/user_data": script}, "-V", "config-2")
    run(["qemu-img", "create", "-q", data := tmp_path / "data", "16M"])
    disks = f"snapshot=on,file={image}", f"format=raw,file={data}", f"format=raw,file={drive}"
    guest = boot(*nic, *(word for disk in disks for word in ("-drive", f"if=virtio,{disk}")))
    guest.wait("the SSH server", lambda: "DEVENV-SSH-STARTED" in guest.console)

    assert "DEVENV-USER-DATA-ENDED with status 0" in guest.console
    assert log_in(port, key, "df -h /").split()[-6] == "/dev/vda3"
    assert log_in(port, key, "sudo lsblk -no MOUNTPOINT,FSTYPE /dev/vdb").split() == ["/mnt", "ext4"]
    assert log_in(port, key, "blkid -L config-2") == "/dev/vdc\n"


@pytest.mark.matrix
@pytest.mark.parametrize("secure_boot", [False, True], ids=["bios", "uefi"])
def test_the_live_iso_runs_from_memory_and_has_its_key(boot, login, tmp_path, secure_boot):
    port, key, public, nic = login
    boot_images.make_live_iso(CACHE, iso := tmp_path / "live.iso", public)
    cd = "-drive", f"if=none,id=cd,media=cdrom,file={iso}", "-device", "ide-cd,drive=cd,bootindex=0"
    guest = boot(*nic, *cd, secure_boot=secure_boot)
    guest.wait("the SSH server", lambda: "DEVENV-SSH-STARTED" in guest.console)
    assert log_in(port, key, "df -h /").split()[-6] == "tmpfs"


def test_the_checksum_is_that_of_the_disk():
    folder = boot_images.test_disk(CACHE).ensure()
    checksum, name = (folder / "test-image.qcow2.sha256sum").read_text().split()
    assert checksum == hashlib.sha256((folder / name).read_bytes()).hexdigest()
