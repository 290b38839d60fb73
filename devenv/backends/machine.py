"""Facts about the machine that we run on."""

import grp
import os
import platform
import pwd
import random
import re
import socket
from collections.abc import Collection
from pathlib import Path

from devenv.backends.commands import find_program, run
from devenv.errors import HostError

# Below the ports that the kernel hands to outgoing connections, so that one of those cannot take ours meanwhile.
FREE_PORTS = range(22000, 32000)
RESOLV_CONF = Path("/etc/resolv.conf")
KVM, TUN = Path("/dev/kvm"), Path("/dev/net/tun")


def require_x86_64() -> None:
    if (processor := platform.machine()) != "x86_64":
        raise HostError(f"devenv needs an x86_64 processor, and this one is {processor}", hint="Nothing was changed.")


def may_open(device: Path) -> bool:
    return os.access(device, os.R_OK | os.W_OK)


def why_no_kvm(*, rootless: bool = False) -> str | None:
    """The reason why KVM cannot be used, if any. Some VMs have /dev/kvm, yet lack the CPU flags and pause guests."""
    if not KVM.exists():
        return "/dev/kvm does not exist"
    if not re.search(r"^flags\s*:.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
        return "the CPU offers neither vmx nor svm"
    if rootless and not may_open(KVM):
        return "you may not open /dev/kvm, as the members of the group kvm may"
    return None


def qemu_may_have(device: str) -> bool:
    """Red Hat builds QEMU without many devices. One that is not yet installed may have any."""
    qemu = find_program("qemu-system-x86_64") or find_program("/usr/libexec/qemu-kvm")
    return not qemu or f'name "{device}"' in run([qemu, "-device", "help"])


def nameservers_on_loopback() -> list[str]:
    text = RESOLV_CONF.read_text(errors="replace") if RESOLV_CONF.exists() else ""
    return list(dict.fromkeys(re.findall(r"^nameserver\s+(127\.[\d.]+)", text, re.MULTILINE)))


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
