"""An initramfs of busybox, a few kernel modules and an init script."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from devenv.backends.boot_images.debian import Debian
from devenv.backends.cache import fingerprint
from devenv.backends.commands import run
from devenv.resources import VM_SETUP

FILES = VM_SETUP / "initramfs"
STORAGE_MODULES = FILES / "storage-modules.txt"
START_SSH = FILES / "start-ssh"


def initramfs_inputs() -> str:
    return fingerprint(FILES, Path(__file__))


def pack_initramfs(debian: Debian, root: Path, *, init: Path, modules: Iterable[str], output: Path) -> None:
    """Complete the folder `root` and archive it. Uncompressed: an emulated guest reads faster than it unpacks."""
    for folder in ("bin", "dev", "proc", "sys", "mnt"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    busybox = Path(shutil.copy(debian.boot / "bin/busybox", root / "bin"))
    shutil.copy(FILES / "early.sh", root)
    shutil.copy(init, root / "init")
    (root / "init").chmod(0o755)
    debian.copy_modules(["button", "evdev", *modules], root)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    run([busybox, "cpio", "-o", "-H", "newc", "-R", "0:0", "-F", output.absolute()], cwd=root, stdin=names)
