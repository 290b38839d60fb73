"""Calls the privileged helper. This is the only place that uses sudo."""

import contextlib
import grp
import itertools
import json
import os
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, cast

from devenv.backends import commands
from devenv.backends.commands import CommandError, find_program
from devenv.engine import wait_for
from devenv.errors import DevenvError, HostError
from devenv.helper.command import HELPER

SUDO_PROMPT = "[sudo] devenv needs root for packages and namespaces. Password for %p: "
ADMINISTRATORS = "sudo", "wheel", "admin"
PASSED_ON = {"http_proxy", "https_proxy", "no_proxy", "ssl_cert_file"}


def way_to_root() -> str | None:
    return "root" if os.geteuid() == 0 else "sudo" if find_program("sudo") else None


def may_sudo() -> bool:
    """As far as that shows without a password."""
    if not (sudo := find_program("sudo")):
        return False
    if any(group.gr_name in ADMINISTRATORS and group.gr_gid in os.getgroups() for group in grp.getgrall()):
        return True
    return subprocess.run([sudo, "--non-interactive", "--list"], capture_output=True).returncode == 0


def helper_argv(*arguments: str, rootless: bool = False) -> list[str]:
    if rootless or os.geteuid() == 0:
        return [*HELPER, *arguments]
    if (sudo := find_program("sudo")) is None:
        raise HostError("this needs root, and sudo is not installed", hint="Install sudo, or run devenv as root.")
    return [sudo, "--prompt", SUDO_PROMPT, *HELPER, *arguments]


class Helper:
    """One sudo for a whole command: the helper stays, and takes requests over a pipe, until it is closed."""

    def __init__(self, lab_folder: Path | None, *, rootless: bool) -> None:
        self._arguments, self._rootless = [str(lab_folder)] if lab_folder else [], rootless
        self._process: subprocess.Popen[str] | None = None
        self._mutex = threading.Lock()
        self._numbers = itertools.count()
        self._calls: dict[int, Future[dict[str, Any]]] = {}

    def start(self) -> subprocess.Popen[str]:
        with self._mutex:
            if self._process is None:
                argv = helper_argv("session", *self._arguments, rootless=self._rootless)
                process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
                if cast(IO[str], process.stdout).readline() != "ready\n":
                    process.communicate()
                    hint = "Ask for sudo rights, or run devenv as root."
                    raise HostError("sudo did not start devenv's helper", hint=hint)
                threading.Thread(target=self._collect, args=[process], daemon=True).start()
                self._process = process
            return self._process

    def call(self, operation: str, request: dict[str, Any], timeout: float) -> Any:
        process = self.start()
        requests = cast(IO[str], process.stdin)
        environment = {name: value for name, value in commands.environment().items() if name.lower() in PASSED_ON}
        with self._mutex:
            number = next(self._numbers)
            reply = self._calls[number] = Future()
            call = {"id": number, "operation": operation, "request": request, "environment": environment}
            print(json.dumps(call), file=requests, flush=True)
        fact = f"the helper's {operation} operation"
        wait_for(fact, reply.done, timeout=timeout, interval=0.01, alive=lambda: process.poll() is None)
        if reply.result()["status"]:
            raise CommandError(f"{fact} failed:", reply.result()["errors"])
        try:
            return json.loads(reply.result()["output"].splitlines()[-1])
        except (ValueError, IndexError) as error:
            raise DevenvError(f"{fact} gave no reply") from error

    def close(self) -> None:
        """The helper finishes the operations that it has begun, and then ends."""
        if self._process:
            with contextlib.suppress(OSError):
                cast(IO[str], self._process.stdin).close()

    def _collect(self, process: subprocess.Popen[str]) -> None:
        with contextlib.suppress(OSError), process:
            for line in cast(IO[str], process.stdout):
                if reply := json.loads(line):
                    self._calls.pop(reply["id"]).set_result(reply)


# By whether they are rootless.
_HELPERS: ContextVar[dict[bool, Helper]] = ContextVar("helpers")


@contextlib.contextmanager
def session(lab_folder: Path | None = None) -> Iterator[None]:
    """Share one helper among the caller and its steps. The helper starts with the first call."""
    token = _HELPERS.set(helpers := {way: Helper(lab_folder, rootless=way) for way in (False, True)})
    try:
        yield
    finally:
        _HELPERS.reset(token)
        for helper in helpers.values():
            helper.close()


def start() -> None:
    """Start the session's helper. Call this before drawing on the terminal, where sudo may ask for a password."""
    _HELPERS.get()[False].start()


def call(operation: str, request: dict[str, Any], *, timeout: float = 120, rootless: bool = False) -> Any:
    """With `rootless`, the helper runs as the user."""
    with contextlib.nullcontext() if _HELPERS.get(None) else session():
        return _HELPERS.get()[rootless].call(operation, request, timeout)


def remove(path: Path) -> None:
    call("remove", {"path": str(path)})
