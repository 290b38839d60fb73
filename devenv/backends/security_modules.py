"""AppArmor and SELinux: what they have lately denied, and the label that lets QEMU use a folder."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from devenv.backends import commands
from devenv.engine import Change, logfiles
from devenv.errors import DevenvError

APPARMOR, SELINUX = Path("/sys/module/apparmor/parameters/enabled"), Path("/sys/fs/selinux/enforce")
AUDIT_LOG = Path("/var/log/audit/audit.log")
SECONDS = 3600
DENIAL = re.compile(r'apparmor="DENIED"|avc: +denied')
TELLING = re.compile(r'\{ [^}]+ \}|\b(?:operation|profile|name|path|capname|comm|scontext|tcontext)=(?:"[^"]*"|\S+)')
QEMU_TYPE = "virt_image_t"


def active() -> str | None:
    if SELINUX.exists():
        return "SELinux"
    with contextlib.suppress(OSError):
        return "AppArmor" if APPARMOR.read_text().strip() == "Y" else None
    return None


def recent_denials() -> list[str] | None:
    """Those of the last hour, each once and the newest last. None if this user may read none of the logs."""
    lines = logfiles.tail(AUDIT_LOG, 2**20).decode(errors="replace").splitlines()
    times = (re.search(r"msg=audit\((\d+)", line) for line in lines)
    recent = [found.string for found in times if found and int(found[1]) > time.time() - SECONDS]
    with contextlib.suppress(DevenvError):
        of_the_kernel = "journalctl", "--system", "--quiet", "--output=cat", "_TRANSPORT=kernel", "_TRANSPORT=audit"
        if commands.run([*of_the_kernel, "--lines=1"], timeout=30):
            return denials_in(
                [*commands.run([*of_the_kernel, f"--since=-{SECONDS}s"], timeout=30).splitlines(), *recent]
            )
    return denials_in(recent) if lines else None


def denials_in(lines: Sequence[str]) -> list[str]:
    newest_first = (" ".join(TELLING.findall(line)) for line in reversed(lines) if DENIAL.search(line))
    return list(dict.fromkeys(newest_first))[::-1]


def ensure_open_to_qemu(folders: Sequence[Path]) -> Iterator[Change]:
    """libvirt labels a running VM's disks, but neither their folder nor the firmware."""
    for folder in folders if SELINUX.exists() else ():
        if not (folder.exists() and QEMU_TYPE in _label(folder)):
            yield Change("update", f"the SELinux label of {folder}", partial(_relabel, folder))


def _label(path: Path) -> str:
    """A file system such as NFS has one label for all, which is not ours to change."""
    try:
        return os.getxattr(path, "security.selinux").decode()
    except OSError:
        return QEMU_TYPE


def _relabel(folder: Path) -> None:
    """Not the disks, whose labels a running VM depends on."""
    commands.run(["chcon", f"--type={QEMU_TYPE}", folder, *folder.glob("*.fd"), *folder.glob("*.bin")])
