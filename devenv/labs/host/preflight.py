"""What a host lab needs of the machine: a rootful engine, and its own subnets and ports."""

import contextlib
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import ip_interface
from pathlib import Path

import psutil

from devenv.backends import host_links
from devenv.backends.containers.sockets import ADDRESS_VARIABLES, ROOTFUL
from devenv.backends.services import Services
from devenv.core import Finding
from devenv.errors import HostError
from devenv.labs.host.network import HostNetwork
from devenv.labs.host.part import HostPart, Listener
from devenv.labs.host.runtime import Runtime

# The kernel's own defaults, with which one node runs.
INOTIFY_LIMITS = {"max_user_instances": 128, "max_user_watches": 8192}
# There the shim of each pod watches its cgroups too. This is the number that kind advises.
INOTIFY_ON_CGROUP_V2 = 512
EVERY_ADDRESS = ("0.0.0.0", "::")


@dataclass
class Preflight(HostPart):
    runtime: Runtime
    services: Services
    network: HostNetwork
    others: Sequence[HostPart]

    def findings(self) -> Iterator[Finding]:
        yield from (self._engine(), self._subnets(), self._ports())
        for name, needed in INOTIFY_LIMITS.items():
            found = int(Path("/proc/sys/fs/inotify", name).read_text())
            remedy = f"run `sudo sysctl fs.inotify.{name}={needed}`"
            yield Finding(f"inotify's {name}", str(found), str(needed), remedy, found >= needed)

    def notices(self) -> Iterator[str]:
        found = int(Path("/proc/sys/fs/inotify/max_user_instances").read_text())
        if found < INOTIFY_ON_CGROUP_V2 and Path("/sys/fs/cgroup/cgroup.controllers").exists():
            yield (
                f"pods may fail with `too many open files`, because inotify allows only {found} instances; "
                f"`sudo sysctl fs.inotify.max_user_instances={INOTIFY_ON_CGROUP_V2}` prevents that"
            )

    def _engine(self) -> Finding:
        runtime = self.settings.container_runtime
        variable, needed = ADDRESS_VARIABLES[runtime], "a rootful engine, for Ironic's DHCP server and keepalived"
        try:
            engine = self.runtime.engine
        except HostError as error:
            # devenv can start the system's engine and open its socket, but not one that the user named.
            is_ours_to_start = variable not in self.settings.variables
            found = f"{error.message}; `up` will see to that" if is_ours_to_start else error.message
            return Finding("container engine", found, needed, error.hint, is_ours_to_start)
        found = f"{'rootless ' if engine.rootless else ''}{engine.runtime} {engine.version} at {engine.socket}"
        remedy = f"set {variable}=unix://{ROOTFUL[runtime]}, or use `--cluster embedded`"
        return Finding("container engine", found, needed, remedy, not engine.rootless)

    def _subnets(self) -> Finding:
        lab, settings = self.lab, self.settings
        ours = {network.name for network in lab.networks} | host_links.labelled(self.lab_id)
        ours |= {settings.bare_metal_provisioner_interface, settings.pro_if or "", settings.int_if or ""}
        clashes = [
            f"{subnet} in use on {name}"
            for name, addresses in host_links.addresses_by_interface().items()
            for subnet in self.network.subnets
            if name not in ours and any(ip_interface(address).ip in subnet for address in addresses)
        ]
        remedy = "set another BARE_METAL_PROVISIONER_NETWORK, EXTERNAL_SUBNET_V4 or EXTERNAL_SUBNET_V6"
        return Finding("the lab's subnets", ", ".join(clashes) or "free", "them free", remedy, not clashes)

    def _ports(self) -> Finding:
        ours = {status.name for status in (*self.runtime.statuses(), *self.services.statuses())}
        wanted = [item for part in self.others for item in part.listeners() if item.container not in ours]
        busy = sorted(set(_holders(wanted))) if wanted else []
        remedy = "stop that program, or have it listen on other addresses"
        return Finding("the lab's ports", ", ".join(busy) or "free", "them free", remedy, not busy)


def _holders(wanted: list[Listener]) -> Iterator[str]:
    for found in psutil.net_connections():
        if not found.laddr or found.status not in (psutil.CONN_LISTEN, psutil.CONN_NONE):
            continue
        protocol = "tcp" if found.type == socket.SOCK_STREAM else "udp"
        for item in wanted:
            is_same_port = (protocol, found.laddr.port) == (item.protocol, item.port)
            if is_same_port and found.laddr.ip in (*EVERY_ADDRESS, str(item.address)):
                yield f"{protocol} port {item.port} held by {_program(found.pid)}"


def _program(pid: int | None) -> str:
    with contextlib.suppress(psutil.Error):
        if pid:
            return f"{psutil.Process(pid).name()} (process {pid})"
    return "a program of another user"
