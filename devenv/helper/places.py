"""Where a sandbox keeps what belongs to root, and so must stay out of the user's home."""

import ipaddress
import json
import re
from dataclasses import dataclass
from pathlib import Path

from devenv.errors import DevenvError
from devenv.helper import linux


@dataclass(frozen=True)
class Places:
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise DevenvError(f"{self.name!r} cannot name a sandbox")

    @property
    def run(self) -> Path:
        """Sockets and service descriptions. Only the lab's owner may enter."""
        return Path("/run/devenv") / self.name

    @property
    def state(self) -> Path:
        """What root's services must find again after a reboot."""
        return Path("/var/lib/devenv") / self.name

    @property
    def services(self) -> Path:
        return self.run / "services"

    @property
    def network(self) -> Path:
        """The network namespace, for processes that have the sandbox's mounts."""
        return self.run / "network"

    @property
    def supervisor_socket(self) -> Path:
        return self.run / "supervisor.sock"

    @property
    def agent_socket(self) -> Path:
        return self.run / "portal.sock"

    @property
    def identity(self) -> Path:
        return self.state / "init.json"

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
