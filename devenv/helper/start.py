"""Creates a sandbox: process, mount and network namespaces, with supervisord as the first process.

supervisord stays on the host's network, so that a service can be started on either side.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any, NoReturn

from devenv.errors import DevenvError
from devenv.helper import linux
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
    "ipv6/conf/default/disable_ipv6": "0",
    "ipv6/conf/default/accept_dad": "0",
    "ipv6/conf/default/accept_ra": "0",  # The lab is the router; it must not follow its own advertisements.
}


def main(request: dict[str, Any]) -> None:
    places = Places(request["sandbox"])
    end_processes(places)
    _make_folders(places, request["uid"], request["gid"])
    (places.run / "supervisord.conf").write_text(SUPERVISORD_CONF.format(places=places))

    failure_in, failure_out = os.pipe()
    linux.unshare(linux.PROCESSES)
    if (pid := os.fork()) == 0:
        try:
            _become_init(places, Path(request["log"]))
        except OSError as error:
            os.write(failure_out, str(error).encode())
        finally:
            os._exit(1)
    places.identity.write_text(json.dumps([pid, linux.start_time(pid)]))
    os.close(failure_out)
    # The pipe closes, empty, when the child has become supervisord.
    if failure := os.read(failure_in, 4096):
        raise DevenvError(failure.decode())


def _make_folders(places: Places, uid: int, gid: int) -> None:
    shutil.rmtree(places.run, ignore_errors=True)
    places.services.mkdir(parents=True)
    places.state.mkdir(parents=True, exist_ok=True)
    for folder in places.run, places.services, places.state:
        os.chown(folder, uid, gid)
        folder.chmod(0o700)


def _become_init(places: Places, log: Path) -> NoReturn:
    os.setsid()
    os.chdir("/")
    linux.unshare(linux.MOUNTS)
    # As a slave, the sandbox never keeps a disk busy that the host unmounts.
    linux.mount("none", "/", flags=linux.RECURSIVE | linux.SLAVE)
    linux.mount("proc", "/proc", "proc")

    host_network = linux.open_namespace("/proc/self/ns/net")
    linux.unshare(linux.NETWORK)
    places.network.touch()
    linux.mount("/proc/self/ns/net", places.network, flags=linux.BIND)
    linux.mount("sysfs", "/sys", "sysfs")
    for name, value in SYSCTLS.items():
        if (sysctl := Path("/proc/sys/net") / name).exists():
            sysctl.write_text(value)
    linux.join(host_network)

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in 1, 2:
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    argv = [sys.executable, "-I", "-B", "-m", "devenv.helper.init", "-c", str(places.run / "supervisord.conf")]
    os.execve(argv[0], argv, {"LANG": "C.UTF-8", "DEVENV_SANDBOX": places.run.name, "DEVENV_LOGS": str(log.parent)})
