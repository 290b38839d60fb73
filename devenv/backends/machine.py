"""Facts about the machine that we run on."""

import grp
import os
import pwd
import random
import re
import socket
from collections.abc import Collection
from pathlib import Path

from devenv.errors import HostError

# Below the ports that the kernel hands to outgoing connections, so that one of those cannot take ours meanwhile.
FREE_PORTS = range(22000, 32000)


def why_no_kvm() -> str | None:
    """The reason why KVM cannot be used, if any. Some VMs have /dev/kvm, yet lack the CPU flags and pause guests."""
    if not Path("/dev/kvm").exists():
        return "/dev/kvm does not exist"
    if not re.search(r"^flags\s*:.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
        return "the CPU offers neither vmx nor svm"
    return None


def port_is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def port_answers(port: int, address: str = "127.0.0.1") -> bool:
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        return probe.connect_ex((address, port)) == 0


def free_port(avoid: Collection[int] = ()) -> int:
    for port in random.sample(FREE_PORTS, 200):
        if port not in avoid and port_is_free(port):
            return port
    raise HostError(f"no free port on 127.0.0.1 between {FREE_PORTS.start} and {FREE_PORTS.stop}")


def closed_socket(daemon: str, path: Path) -> HostError:
    """An error that says why this user may not use a daemon's socket, and how to get access."""
    user = pwd.getpwuid(os.geteuid()).pw_name
    problem = f"{user} may not use {daemon}'s socket {path}"
    try:
        group = grp.getgrgid(path.stat().st_gid)
    except (OSError, KeyError):
        group = None
    if group is None or group.gr_gid == 0:
        return HostError(problem, hint="It is for root only. Run devenv as root, or give the socket a group of yours.")
    if user in group.gr_mem and group.gr_gid not in os.getgroups():
        return HostError(
            f"{problem}: this login began before {user} joined the group {group.gr_name}",
            hint=f"Log in again, or run `newgrp {group.gr_name}`.",
        )
    return HostError(problem, hint=f"Run `sudo usermod -aG {group.gr_name} {user}`, then log in again.")
