"""Images as people have them."""

import bz2
import gzip
import lzma
import shutil
import subprocess

import zstandard

from devenv.backends import boot_images, packages
from devenv.backends.boot_images import debian, disks, initramfs
from tests.support.labs import CACHE

PACKERS = {".gz": gzip.compress, ".xz": lzma.compress, ".bz2": bz2.compress, ".zst": zstandard.compress}
BOOT_OPTIONS = {
    "BIOS": ["-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"],
    "UEFI": ["-eltorito-alt-boot", "-e", "esp.img", "-no-emul-boot"],
}
LIVE_ARGUMENTS = "console=ttyS0 quiet cryptomgr.notests no_timer_check"


def make_iso(path, *firmware):
    """With boot images that only look the part, unless the folder beside it has real ones."""
    content = path.with_suffix(".content")
    content.mkdir(exist_ok=True)
    for file in content / "isolinux.bin", content / "esp.img":
        if not file.exists():
            file.write_bytes(b"not a boot loader\n" * 256)
    options = [option for name in firmware for option in BOOT_OPTIONS[name]]
    if len(firmware) == 2:  # A hybrid with a partition table, as distributions publish.
        options += ["-efi-boot-part", "--efi-boot-image"]
    subprocess.run(["xorriso", "-as", "mkisofs", "-quiet", "-r", *options, "-o", path, content], check=True)
    return path


def make_live_iso(path):
    """The test disk's system on a CD, for BIOS and UEFI."""
    content, system = path.with_suffix(".content"), debian.Debian(CACHE)
    (content / "EFI/BOOT").mkdir(parents=True)
    system.artifact.ensure()
    shutil.copy(system.kernel, content / "vmlinuz")
    shutil.copy(boot_images.boot_loaders(CACHE).ensure() / "esp.img", content)
    for name in "isolinux.bin", "ldlinux.c32":
        shutil.copy(packages.expected_host_file(name), content)
    modules, root = debian.read_list(initramfs.STORAGE_MODULES), path.with_suffix(".root")
    initramfs.pack_initramfs(system, root, init=disks.INPUTS / "init", modules=modules, output=content / "initrd")
    (content / "EFI/BOOT/grub.cfg").write_text(f"linux /vmlinuz {LIVE_ARGUMENTS}\ninitrd /initrd\nboot\n")
    (content / "isolinux.cfg").write_text(f"default /vmlinuz initrd=/initrd {LIVE_ARGUMENTS}\n")
    return make_iso(path, "BIOS", "UEFI")
