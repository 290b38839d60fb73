"""Where a sandbox keeps its files: in root's folders, or in the user's own if it is rootless."""

import ipaddress
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from devenv.errors import DevenvError
from devenv.helper import linux

RUN, STATE = Path("/run/devenv"), Path("/var/lib/devenv")
# A socket's whole path may have 107 bytes, and this folder is also named in a URI and in supervisord's config.
FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,60}", re.ASCII)


class Places:
    def __init__(self, name: str, home: Path | None = None) -> None:
        """A rootless sandbox has a `home`."""
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise DevenvError(f"{name!r} cannot name a sandbox")
        self.name, self.home = name, home
        # Holds sockets and service descriptions. Only the lab's owner may enter.
        self.run = home / "run" if home else RUN / name
        if home and not FIT_FOR_SOCKETS.fullmatch(str(self.run)):
            self.run = Path(f"/tmp/devenv-{name}")
        self.services = self.run / "services"
        self.network = self.run / "network"  # The network namespace, for processes that have the sandbox's mounts.
        self.supervisor_socket = self.run / "supervisor.sock"
        self.agent_socket = self.run / "portal.sock"
        self.state = home / "sandbox" if home else STATE / name  # Holds what must be found again after a reboot.
        self.identity = self.state / "init.json"

    @classmethod
    def of(cls, request: Mapping[str, Any]) -> "Places":
        return cls(request["sandbox"], Path(request["home"]) if request.get("home") else None)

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
