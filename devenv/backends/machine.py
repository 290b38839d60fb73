"""Facts about the machine that we run on."""

import random
import re
import socket
from collections.abc import Collection
from pathlib import Path

from devenv.errors import HostError

# Below the ports that the kernel hands to outgoing connections, so that one of those cannot take ours meanwhile.
FREE_PORTS = range(22000, 32000)


def why_no_kvm() -> str | None:
    """Some virtual machines have /dev/kvm, yet pause every guest; the CPU's flags give them away."""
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
