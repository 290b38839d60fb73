"""Bootable disks and the EFI system partition for virtual media, made without mounting anything."""

import shutil
import struct
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from devenv.backends.boot_images.debian import Debian
from devenv.backends.cache import Artifact, fingerprint

MIB = 1024 * 1024
SECTOR = 512

BIOS_GRUB_START = 1 * MIB
ESP_START = 2 * MIB
ESP_SIZE = 60 * MIB
ROOT_START = ESP_START + ESP_SIZE
BACKUP_TABLE_SIZE = 2 * MIB
PARTITIONS = f"""label: gpt
start={BIOS_GRUB_START // SECTOR}, size={(ESP_START - BIOS_GRUB_START) // SECTOR}, type="BIOS boot"
start={ESP_START // SECTOR}, size={ESP_SIZE // SECTOR}, type="EFI System"
"""

BOOT_CODE_SIZE = 440
# Where GRUB's boot sector keeps the sector of its core, and the core's first sector that of the rest.
CORE_POINTER = 0x5C
REST_POINTER = 0x1F4

COPIED = {
    "usr/lib/ipxe": ["snponly.efi", "undionly.kpxe"],
    "usr/lib/ISOLINUX": ["isolinux.bin"],
    "usr/lib/syslinux/modules/bios": ["ldlinux.c32"],
    "usr/share/OVMF": ["OVMF_CODE_4M.fd", "OVMF_CODE_4M.secboot.fd", "OVMF_VARS_4M.fd"],
    "usr/share/seabios": ["bios-256k.bin"],
}


def boot_loaders(cache: Path) -> Artifact:
    """Holds the files that COPIED names, and esp.img.

    That boots the EFI/BOOT/grub.cfg of the CD that it is on, with or without Secure Boot.
    """
    debian = Debian(cache)
    path = cache / "boot-images" / f"loaders-{fingerprint(debian.artifact.path.name, Path(__file__))}"
    return Artifact("the boot loaders", path, partial(_build_loaders, debian))


def _build_loaders(debian: Debian, path: Path) -> None:
    debian.artifact.ensure()
    _make_esp(debian, path / "esp.img", 6 * MIB, {})
    for folder, names in COPIED.items():
        for name in names:
            shutil.copy(debian.boot / folder / name, path)


def make_bootable_disk(debian: Debian, disk: Path, initrd: Path, grub_config: Path, root_size: int = 0) -> None:
    """A raw disk that boots Debian's kernel with BIOS and UEFI, and has a blank partition at ROOT_START if asked."""
    with tempfile.TemporaryDirectory(dir=disk.parent) as work:
        esp = Path(work, "esp")
        _make_esp(
            debian, esp, ESP_SIZE, {"vmlinuz": debian.kernel, "initrd": initrd, "boot/grub/grub.cfg": grub_config}
        )
        boot_sector, core = _bios_grub(debian, Path(work, "core"))
        with disk.open("wb") as raw:
            raw.truncate(ROOT_START + root_size + BACKUP_TABLE_SIZE)
        root = f"start={ROOT_START // SECTOR}, size={root_size // SECTOR}, type=linux\n" if root_size else ""
        debian.run("sfdisk", "--quiet", "--no-reread", "--no-tell-kernel", disk, stdin=PARTITIONS + root)
        with disk.open("r+b") as raw:
            for offset, content in ((0, boot_sector), (BIOS_GRUB_START, core), (ESP_START, esp.read_bytes())):
                raw.seek(offset)
                raw.write(content)


def _make_esp(debian: Debian, image: Path, size: int, files: Mapping[str, Path]) -> None:
    """A FAT file system with Debian's signed shim and GRUB, and `files`."""
    loaders = {
        "EFI/BOOT/BOOTX64.EFI": debian.boot / "usr/lib/shim/shimx64.efi.signed",
        "EFI/BOOT/grubx64.efi": debian.boot / "usr/lib/grub/x86_64-efi-signed/gcdx64.efi.signed",
    }
    with tempfile.TemporaryDirectory(dir=image.parent) as content:
        for name, source in {**loaders, **files}.items():
            Path(content, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, Path(content, name))
        debian.run("mkfs.fat", "-C", image, str(size // 1024))
        debian.run("mcopy", "-s", "-i", image, *sorted(Path(content).iterdir()), "::")


def _bios_grub(debian: Debian, core_file: Path) -> tuple[bytearray, bytearray]:
    """GRUB's boot sector and core, pointed at their places as grub-install would on a real disk."""
    grub = debian.boot / "usr/lib/grub/i386-pc"
    options = ["--format=i386-pc", f"--directory={grub}", "--prefix=(,gpt2)/boot/grub", f"--output={core_file}"]
    debian.run("grub-mkimage", *options, "biosdisk", "part_gpt", "fat", "normal", "linux", "boot")
    boot_sector = bytearray((grub / "boot.img").read_bytes()[:BOOT_CODE_SIZE])
    core = bytearray(core_file.read_bytes())
    struct.pack_into("<Q", boot_sector, CORE_POINTER, BIOS_GRUB_START // SECTOR)
    struct.pack_into("<Q", core, REST_POINTER, BIOS_GRUB_START // SECTOR + 1)
    return boot_sector, core
