"""Creates a sandbox: process, mount and network namespaces, with supervisord as the first process.

supervisord stays on the host's network, so that a service can be started on either side.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from devenv.errors import DevenvError
from devenv.helper import linux, logins
from devenv.helper.command import HELPER
from devenv.helper.places import Places
from devenv.helper.stop import end_processes

SUPERVISORD_CONF = """\
[supervisord]
nodaemon = true
user = root
logfile = /dev/null
logfile_maxbytes = 0
pidfile = {places.run}/supervisord.pid
childlogdir = {places.run}
[unix_http_server]
file = {places.supervisor_socket}
chmod = 0777
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
[include]
files = {places.services}/*.conf
"""

SYSCTLS = {
    "ipv4/ip_unprivileged_port_start": "0",  # Services run as the user, yet one listens on port 80.
    "ipv4/ping_group_range": "0 0",  # In a rootless sandbox that is the user's group, and ping has no other way.
    "ipv6/conf/default/disable_ipv6": "0",
    "ipv6/conf/default/accept_dad": "0",
    "ipv6/conf/default/accept_ra": "0",  # The lab is the router; it must not follow its own advertisements.
}


def main(request: dict[str, Any]) -> str:
    """Returns a notice for the user, if there is one."""
    places = Places.of(request)
    prefix, notice = ([], "") if request.get("has_scope") else logins.way_out(places)
    if not prefix:
        _start(places, request)
        return notice
    again = json.dumps(request | {"has_scope": True})
    if (done := subprocess.run([*prefix, *HELPER, "start"], input=again, capture_output=True, text=True)).returncode:
        raise DevenvError(done.stderr)
    return notice


def try_out() -> None:
    """Raises unless this user can have a rootless sandbox. The caller can start no other process afterwards."""

    def mount_all() -> None:
        _have_own_mounts()
        _have_own_network()

    linux.appear_as(0, 0)
    linux.unshare(linux.PROCESSES)
    _in_a_child(mount_all)


def _start(places: Places, request: dict[str, Any]) -> None:
    end_processes(places)
    _make_folders(places, request["uid"], request["gid"])
    (places.run / "supervisord.conf").write_text(SUPERVISORD_CONF.format(places=places))
    if places.home:
        linux.appear_as(0, 0)
    linux.unshare(linux.PROCESSES)

    def record(pid: int) -> None:
        places.identity.write_text(json.dumps([pid, linux.start_time(pid)]))

    _in_a_child(partial(_become_init, places, Path(request["log"])), record)


def _in_a_child(work: Callable[[], object], meanwhile: Callable[[int], object] = int) -> int:
    """Returns the child's id when its work has ended, or has become another program."""
    failure_in, failure_out = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            work()
        except Exception as error:
            os.write(failure_out, str(error).encode())
        finally:
            os._exit(0)
    meanwhile(pid)
    os.close(failure_out)
    if failure := os.read(failure_in, 4096):
        raise DevenvError(failure.decode())
    return pid


def _make_folders(places: Places, uid: int, gid: int) -> None:
    shutil.rmtree(places.run, ignore_errors=True)
    places.run.parent.mkdir(parents=True, exist_ok=True)
    places.run.mkdir(0o700)  # It must be new, since it may be in /tmp.
    places.services.mkdir()
    places.state.mkdir(parents=True, exist_ok=True)
    for folder in places.run, places.services, places.state:
        os.chown(folder, uid, gid)
        folder.chmod(0o700)


def _have_own_mounts() -> None:
    linux.unshare(linux.MOUNTS)
    # As a slave, the sandbox never keeps a disk busy that the host unmounts.
    linux.mount("none", "/", flags=linux.RECURSIVE | linux.SLAVE)
    linux.mount("proc", "/proc", "proc")


def _have_own_network(kept_at: Path | None = None) -> None:
    linux.unshare(linux.NETWORK)
    if kept_at:
        kept_at.touch()
        linux.mount("/proc/self/ns/net", kept_at, flags=linux.BIND)
    linux.mount("sysfs", "/sys", "sysfs")
    for name, value in SYSCTLS.items():
        if (sysctl := Path("/proc/sys/net") / name).exists():
            sysctl.write_text(value)


def _become_init(places: Places, log: Path) -> None:
    os.setsid()
    os.chdir("/")
    _have_own_mounts()
    # A rootless sandbox could not return to the host's network.
    os.waitpid(_in_a_child(partial(_have_own_network, places.network)), 0)

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in 1, 2:
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    argv = [sys.executable, "-I", "-B", "-m", "devenv.helper.init", "-c", str(places.run / "supervisord.conf")]
    address = json.dumps({"sandbox": places.name, "home": places.home}, default=str)
    os.execve(argv[0], argv, {"LANG": "C.UTF-8", "DEVENV_SANDBOX": address, "DEVENV_LOGS": str(log.parent)})
