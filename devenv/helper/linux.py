"""The system calls that Python 3.11 lacks."""

import ctypes
import os
import pwd
from collections.abc import Sequence
from pathlib import Path

MOUNTS, PROCESSES, NETWORK = 0x20000, 0x20000000, 0x40000000
BIND, RECURSIVE, SLAVE = 0x1000, 0x4000, 0x80000

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result != 0:
        raise OSError(f"cannot {action}: {os.strerror(ctypes.get_errno())}")


def unshare(kinds: int) -> None:
    _check(_libc.unshare(kinds), "create namespaces")


def join(namespace: int) -> None:
    """Move the calling thread into the namespace behind an open file."""
    _check(_libc.setns(namespace, 0), "join a namespace")


def open_namespace(path: str | Path) -> int:
    return os.open(path, os.O_RDONLY)


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0) -> None:
    result = _libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), None)
    _check(result, f"mount {source} on {target}")


def groups_of(uid: int, gid: int) -> list[int]:
    try:
        return os.getgrouplist(pwd.getpwuid(uid).pw_name, gid)
    except KeyError:
        return [gid]


def become(uid: int, gid: int, groups: Sequence[int] = ()) -> None:
    """Give up root for good."""
    os.setgroups(groups)
    os.setgid(gid)
    os.setuid(uid)


def start_time(pid: int) -> str | None:
    """When a process started, or None if it has ended. With the process id, this identifies the process for ever."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if fields[0] == "Z" else f"{boot}/{fields[19]}"
