"""Where a sandbox keeps what belongs to root, and so must stay out of the user's home."""

import ipaddress
import json
import re
from pathlib import Path

from devenv.errors import DevenvError
from devenv.helper import linux

RUN, STATE = Path("/run/devenv"), Path("/var/lib/devenv")


class Places:
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise DevenvError(f"{name!r} cannot name a sandbox")
        self.run = RUN / name  # Holds sockets and service descriptions. Only the lab's owner may enter.
        self.services = self.run / "services"
        self.network = self.run / "network"  # The network namespace, for processes that have the sandbox's mounts.
        self.supervisor_socket = self.run / "supervisor.sock"
        self.agent_socket = self.run / "portal.sock"
        self.state = STATE / name  # Holds what root's services must find again after a reboot.
        self.identity = self.state / "init.json"

    def socket_to(self, host: str, port: int) -> Path:
        return self.run / f"{int(port)}@{ipaddress.ip_address(host)}"

    def exposed(self) -> list[tuple[str, int]]:
        return [(host, int(port)) for port, host in (path.name.split("@") for path in self.run.glob("*@*"))]

    def init_pid(self) -> int | None:
        """The sandbox's first process, if it still runs. A recycled process id does not count."""
        try:
            pid, started = json.loads(self.identity.read_text())
        except (OSError, ValueError):
            return None
        return pid if started and linux.start_time(pid) == started else None
