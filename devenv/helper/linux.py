"""The system calls that Python 3.11 lacks."""

import ctypes
import os
import pwd
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

MOUNTS, USERS, PROCESSES, NETWORK = 0x20000, 0x10000000, 0x20000000, 0x40000000
BIND, RECURSIVE, SLAVE = 0x1000, 0x4000, 0x80000

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result != 0:
        raise OSError(f"cannot {action}: {os.strerror(ctypes.get_errno())}")


def unshare(kinds: int) -> None:
    _check(_libc.unshare(kinds), "create namespaces")


def appear_as(uid: int, gid: int) -> None:
    """Enter a new user namespace, in which the caller has these ids. No other user exists there."""
    maps = {"setgroups": "deny", "uid_map": f"{uid} {os.geteuid()} 1", "gid_map": f"{gid} {os.getegid()} 1"}
    unshare(USERS)
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)


def filter_calls(program: bytes) -> None:
    """Apply a seccomp filter to this process and all that it starts."""

    class Filter(ctypes.Structure):
        _fields_ = ("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p)

    set_seccomp, mode = 22, ctypes.c_ulong(2)
    _check(_libc.prctl(set_seccomp, mode, ctypes.byref(Filter(len(program) // 8, program))), "filter system calls")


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


def become(request: Mapping[str, Any], groups: Sequence[int] = ()) -> None:
    """Give up root for good. The root of a rootless sandbox is the user already."""
    if not request.get("home"):
        os.setgroups(groups)
        os.setgid(request["gid"])
        os.setuid(request["uid"])


def start_time(pid: int) -> str | None:
    """When a process started, or None if it has ended. With the process id, this identifies the process for ever."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if fields[0] == "Z" else f"{boot}/{fields[19]}"
