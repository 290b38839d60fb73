"""The test system, which is busybox with an SSH server: as a disk image, and as a live ISO."""

import hashlib
import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

from devenv.backends.boot_images import disks
from devenv.backends.boot_images.debian import Debian, loader_of, read_list
from devenv.backends.boot_images.initramfs import START_SSH, STORAGE_MODULES, initramfs_inputs, pack_initramfs
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import run
from devenv.resources import VM_SETUP

INPUTS = VM_SETUP / "test-disk"
ROOT_LABEL, ROOT_MIB = "devenv-test", 32
LOADER = "lib64/ld-linux-x86-64.so.2"
LIVE_ARGUMENTS = "console=ttyS0 quiet cryptomgr.notests no_timer_check"
BOOT_OPTIONS = {
    "BIOS": ["-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"],
    "UEFI": ["-eltorito-alt-boot", "-e", "esp.img", "-no-emul-boot"],
    "hybrid": ["-efi-boot-part", "--efi-boot-image"],
}


def test_disk(cache: Path) -> Artifact:
    """Holds test-image.qcow2, its .sha256sum, and the initrd that is in it."""
    debian = Debian(cache)
    inputs = fingerprint(debian.artifact.path.name, initramfs_inputs(), INPUTS, Path(__file__), Path(disks.__file__))
    return Artifact("the test disk", cache / "boot-images" / f"disk-{inputs}", partial(_build_disk, debian))


def make_live_iso(cache: Path, iso: Path, ssh_key: str = "") -> None:
    """For BIOS and UEFI. A live ISO gets no config drive, so root's key is among the kernel's arguments."""
    arguments = LIVE_ARGUMENTS + (f' sshkey="{ssh_key}"' if ssh_key else "")
    with tempfile.TemporaryDirectory() as folder:
        (content := Path(folder, "cd")).joinpath("EFI/BOOT").mkdir(parents=True)
        shutil.copy(test_disk(cache).ensure() / "initrd", content)
        (debian := Debian(cache)).artifact.ensure()
        shutil.copy(debian.kernel, content / "vmlinuz")
        for name in "esp.img", "isolinux.bin", "ldlinux.c32":
            shutil.copy(disks.boot_loaders(cache).ensure() / name, content)
        (content / "EFI/BOOT/grub.cfg").write_text(f"linux /vmlinuz {arguments}\ninitrd /initrd\nboot\n")
        (content / "isolinux.cfg").write_text(f"default /vmlinuz initrd=/initrd {arguments}\n")
        options = [option for some in BOOT_OPTIONS.values() for option in some]
        run(["xorriso", "-as", "mkisofs", "-quiet", "-r", *options, "-o", iso.absolute(), content])


def _build_disk(debian: Debian, path: Path) -> None:
    debian.artifact.ensure()
    image, initrd = path / "test-image.qcow2", path / "initrd"
    with tempfile.TemporaryDirectory(dir=path) as work:
        root, disk = Path(work, "root"), Path(work, "disk")
        _make_system(debian, root / "system")
        modules = [*read_list(STORAGE_MODULES), *read_list(INPUTS / "modules.txt")]
        pack_initramfs(debian, root, init=INPUTS / "init", modules=modules, output=initrd)
        disks.make_bootable_disk(debian, disk, initrd, INPUTS / "grub.cfg", ROOT_MIB * disks.MIB)
        # The file system is empty, so that none of its files belongs to the user who builds it.
        options = (
            "-q",
            "-F",
            "-t",
            "ext4",
            "-L",
            ROOT_LABEL,
            "-E",
            f"offset={disks.ROOT_START},nodiscard,root_owner=0:0",
        )
        debian.run("mke2fs", *options, disk, f"{ROOT_MIB}M")
        debian.run("qemu-img", "convert", "-f", "raw", "-O", "qcow2", disk, image)
    checksum = hashlib.sha256(image.read_bytes()).hexdigest()
    (path / f"{image.name}.sha256sum").write_text(f"{checksum}  {image.name}\n")


def _make_system(debian: Debian, system: Path) -> None:
    """The programs are in /usr/bin, which comes before busybox's /bin in every PATH."""
    shutil.copytree(INPUTS / "files", system)
    shutil.copy(START_SSH, system / "sbin")
    for script in system.glob("**/*bin/*"):
        script.chmod(0o755)
    for folder in "usr/lib", "lib64":
        (system / folder).mkdir()
    loader = loader_of(debian.tools, debian.agent)
    shutil.copy(loader[0], system / LOADER)
    for program in map(debian.program, read_list(INPUTS / "programs.txt")):
        is_wrapped = (system / "usr/bin" / program.name).exists()
        shutil.copy(program, system / ("usr/lib" if is_wrapped else "usr/bin"))
        for name, library in re.findall(r"^\t(lib\S+) => (.+) \(0x", run([*loader, "--list", program]), re.MULTILINE):
            shutil.copy(library, system / "usr/lib" / name)
    (system / "usr/bin/mkfs.ext4").symlink_to("mke2fs")
    shutil.copy(debian.tools / "etc/mke2fs.conf", system / "etc")
