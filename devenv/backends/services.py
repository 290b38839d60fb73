"""Long-running programs in a sandbox, kept alive by its supervisord."""

import contextlib
import hashlib
import http.client
import json
import os
import shlex
import signal
import socket
import xmlrpc.client
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import psutil

from devenv.backends.files import SECRET, File, as_json, ensure_written
from devenv.backends.sandbox import CLEAN_ENVIRONMENT, Sandbox
from devenv.engine import Change, NotYetError, SilenceError, last_lines, scope, wait_for
from devenv.errors import DevenvError, InterruptError
from devenv.helper.command import HELPER

T = TypeVar("T")

SUPERVISOR = "supervisor"
ALIVE = {"STARTING", "RUNNING"}
# supervisord gives up on a service that ends sooner than this four times in a row.
SECONDS_TO_SETTLE = 30
PROGRAM = """\
[program:{name}]
command = {command}
autorestart = true
startsecs = {settle}
killasgroup = true
stopasgroup = true
stopwaitsecs = 3
redirect_stderr = true
stdout_logfile = NONE
"""


@dataclass(frozen=True)
class Service:
    """A program to keep running. A change in any field or file restarts it; `inputs` lists any other causes."""

    name: str
    argv: Sequence[str | Path]
    env: Mapping[str, str | Path] = field(default_factory=dict)
    files: Sequence[File] = ()
    inputs: Sequence[str] = ()
    cwd: Path = Path("/")
    as_root: bool = False
    on_host_network: bool = False
    mounts: Mapping[str, Path] = field(default_factory=dict)
    root_dir: Path | None = None
    lend_kvm: bool = False


@dataclass(frozen=True)
class ServiceStatus:
    name: str
    running: bool
    pid: int | None = None
    frozen: bool = False
    died_just_now: bool = False  # And was started again, which may be in vain.


def is_frozen(pid: int | None) -> bool:
    try:
        return bool(pid) and psutil.Process(pid).status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False


class _UnixTransport(xmlrpc.client.Transport):
    """supervisor's own transport has no timeout."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._http = path, http.client.HTTPConnection(SUPERVISOR)

    def make_connection(self, host: Any) -> http.client.HTTPConnection:
        self._http.close()
        self._http.sock = socket.socket(socket.AF_UNIX)
        self._http.sock.settimeout(scope.timeout(60))
        self._http.sock.connect(str(self._path))
        return self._http

    def close(self) -> None:
        self._http.close()


class Services:
    def __init__(self, sandbox: Sandbox, logs: Path) -> None:
        self.sandbox = sandbox
        self._folder = sandbox.places.services
        self._logs = logs

    def log(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def of_helper(self, name: str, operation: str, request: Mapping[str, Any], **options: Any) -> Service:
        """A service that is one of the helper's long-running operations."""
        file = File(self.sandbox.places.run / f"{name}.json", as_json({**self.sandbox.address, **request}))
        return Service(name, [*HELPER, operation, file.path], files=[file], as_root=True, **options)

    def ensure_running(self, service: Service) -> Iterator[Change]:
        """The changes that make the service run as described."""
        yield from ensure_written(service.files)
        description = self._describe(service)
        if not self.is_running(service.name):
            yield Change("create", f"service {service.name}", partial(self._start, service.name, description))
        elif any(description.changes()):
            yield Change("update", f"service {service.name}", partial(self._start, service.name, description))

    def ensure_removed(self, name: str) -> Iterator[Change]:
        if self._process(name):
            yield Change("remove", f"service {name}", partial(self.remove, name))

    def ensure_killed(self, names: Sequence[str]) -> Iterator[Change]:
        if found := [name for name in names if self._process(name)]:
            yield Change("remove", f"service {' and '.join(found)}", partial(self.kill, found))

    def restart(self, service: Service) -> None:
        self._start(service.name, self._describe(service))

    def is_running(self, name: str) -> bool:
        return self._process(name).get("statename") in ALIVE

    def program_of(self, name: str) -> Path | None:
        """What the service was last started from, unless the machine has been restarted since."""
        return Path(argv[0]) if (argv := self.arguments_of(name)) else None

    def arguments_of(self, name: str) -> list[str]:
        """The program, and its arguments."""
        description = self._folder / f"{name}.json"
        return list(json.loads(description.read_bytes())["argv"]) if description.exists() else []

    def names(self) -> list[str]:
        return [process["name"] for process in self._processes()]

    def statuses(self) -> list[ServiceStatus]:
        """The status of each service, with its process id as the host sees it. A frozen supervisor hides the others."""
        if is_frozen(init := self.sandbox.places.init_pid()):
            return [ServiceStatus(SUPERVISOR, True, init, frozen=True)]
        processes, host_pids = self._processes(), self._host_pids()

        def status(process: dict[str, Any]) -> ServiceStatus:
            pid = host_pids.get(process["pid"])
            has_died = bool(process["stop"]) and process["now"] - process["start"] < SECONDS_TO_SETTLE
            return ServiceStatus(process["name"], process["statename"] in ALIVE, pid, is_frozen(pid), has_died)

        return list(map(status, processes))

    def restart_as_it_is(self, name: str) -> None:
        """Start the service anew from the description that it has. The supervisor is woken, or else ends the lab."""
        if name != SUPERVISOR:
            description = self._folder / f"{name}.json"
            self._start(name, File(description, description.read_text(), SECRET))
        elif is_frozen(self.sandbox.places.init_pid()):
            self.sandbox.thaw()
        else:
            self.start_supervisor()

    def wait(self, name: str, fact: str, probe: Callable[[], T | None], *, timeout: float = 300) -> T:
        """Wait for a fact about a service, and give up at once if that service dies."""
        first_pid = None

        def alive() -> bool:
            nonlocal first_pid
            process = self._process(name)
            first_pid = first_pid or process.get("pid")
            return process.get("statename") in ALIVE and process["pid"] == first_pid

        try:
            return wait_for(fact, probe, timeout=timeout, alive=alive, evidence=partial(last_lines, self.log(name)))
        except DevenvError as error:
            if not isinstance(error, InterruptError) and not error.hint and alive():
                error.hint = f"Run `devenv restart {name}`, then `devenv up`."
            raise

    def start_supervisor(self) -> None:
        sandbox, log = self.sandbox, self.log("supervisor")
        sandbox.start(log)
        probe, end = partial(self._call, "getState"), partial(last_lines, log)
        wait_for("the lab's supervisor", probe, timeout=60, interval=0.02, alive=lambda: sandbox.running, evidence=end)

    def _describe(self, service: Service) -> File:
        inputs = json.dumps([*(file.text for file in service.files), *service.inputs])
        program = {
            **self.sandbox.address,
            **{name: value for name, value in vars(service).items() if name not in ("name", "files")},
            "env": {**CLEAN_ENVIRONMENT, **service.env},
            "inputs": hashlib.sha256(inputs.encode()).hexdigest(),
            "log": self.log(service.name),
        }
        return File(self._folder / f"{service.name}.json", json.dumps(program, default=str), SECRET)

    def _start(self, name: str, description: File) -> None:
        # The old process goes before its description does, so the description never lies about what runs.
        self.remove(name)
        self.log(name).touch(SECRET)
        description.write()
        command = shlex.join([*HELPER, "launch", str(description.path)]).replace("%", "%%")
        File(
            self._folder / f"{name}.conf", PROGRAM.format(name=name, command=command, settle=SECONDS_TO_SETTLE)
        ).write()
        self._call("reloadConfig")
        self._call("addProcessGroup", name)
        wait_for(
            f"{name} to start", lambda: self._process(name).get("statename") != "STOPPED", timeout=10, interval=0.01
        )

    def paused(self, names: Container[str]) -> contextlib.AbstractContextManager[None]:
        """They run on afterwards, even if this process is killed."""
        return self.sandbox.pausing([one["pid"] for one in self._processes() if one["name"] in names and one["pid"]])

    def kill(self, names: Container[str]) -> None:
        """Remove services whose state is of no more use, without waiting for them to save it."""
        doomed = [status for status in self.statuses() if status.name in names]
        for status in doomed:
            with contextlib.suppress(NotYetError, OSError):  # It has ended by itself.
                self._call("stopProcess", status.name, False)
                if status.pid:
                    os.killpg(status.pid, signal.SIGKILL)
        for status in doomed:
            self.remove(status.name)

    def remove(self, name: str) -> None:
        def gone() -> bool:
            with contextlib.suppress(NotYetError):
                self._call("stopProcess", name, False)
            return bool(self._call("removeProcessGroup", name))

        if self._process(name):
            wait_for(f"{name} to stop", gone, timeout=30, interval=0.01)
        # Emptied, not deleted: supervisord may be reading the folder for another service just now.
        File(self._folder / f"{name}.conf", "").write()

    def _process(self, name: str) -> dict[str, Any]:
        try:
            return dict(self._call("getProcessInfo", name))
        except NotYetError:
            return {}

    def _processes(self) -> list[dict[str, Any]]:
        try:
            return list(self._call("getAllProcessInfo"))
        except NotYetError:
            return []

    def _call(self, method: str, *arguments: Any) -> Any:
        if is_frozen(self.sandbox.places.init_pid()):
            raise SilenceError("the lab's supervisor is frozen", hint="Run `devenv up`.")
        transport = _UnixTransport(self.sandbox.places.supervisor_socket)
        try:
            with xmlrpc.client.ServerProxy("http://supervisor", transport=transport) as server:
                return getattr(server.supervisor, method)(*arguments)
        except TimeoutError as error:
            raise SilenceError("the lab's supervisor does not answer", hint="Run `devenv up`.") from error
        except (OSError, xmlrpc.client.Error, http.client.HTTPException) as error:
            raise NotYetError(f"the lab's supervisor could not {method}: {error}") from error

    def _host_pids(self) -> dict[int, int]:
        pids = {}
        with contextlib.suppress(psutil.Error):
            init = self.sandbox.places.init_pid()
            for child in psutil.Process(init).children() if init else []:
                with contextlib.suppress(OSError):
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    pids[int(status.partition("NSpid:")[2].splitlines()[0].split()[-1])] = child.pid
        return pids
