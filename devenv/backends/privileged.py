"""Calls the privileged helper. This is the only place that uses sudo."""

import itertools
import json
import os
import subprocess
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import IO, Any, cast

from devenv.backends.commands import CommandError, find_program
from devenv.engine.waiting import wait_for
from devenv.errors import DevenvError, HostError
from devenv.helper.command import HELPER

PASSED_ON = {"http_proxy", "https_proxy", "no_proxy", "ssl_cert_file"}


def way_to_root() -> str | None:
    return "root" if os.geteuid() == 0 else "sudo" if find_program("sudo") else None


def helper_argv(*arguments: str) -> list[str]:
    if os.geteuid() == 0:
        return [*HELPER, *arguments]
    if (sudo := find_program("sudo")) is None:
        raise HostError("this needs root, and sudo is not installed", hint="Install sudo, or run devenv as root.")
    return [
        sudo,
        "--prompt",
        "[sudo] devenv needs root for packages and namespaces. Password for %p: ",
        *HELPER,
        *arguments,
    ]


class Helper:
    """One sudo for a whole command: the helper stays, and takes requests over a pipe, until we end."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._mutex = threading.Lock()
        self._numbers = itertools.count()
        self._calls: dict[int, Future[dict[str, Any]]] = {}

    def start(self, lab_folder: Path | None = None) -> subprocess.Popen[str]:
        """Call this before drawing on the terminal, since sudo may ask for a password there."""
        with self._mutex:
            if self._process is None:
                process = subprocess.Popen(
                    helper_argv("session", *([str(lab_folder)] if lab_folder else [])),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
                replies = cast(IO[str], process.stdout)
                if replies.readline() != "ready\n":
                    process.communicate()
                    raise HostError(
                        "sudo did not start devenv's helper", hint="Ask for sudo rights, or run devenv as root."
                    )
                threading.Thread(target=self._collect, args=[replies], daemon=True).start()
                self._process = process
            return self._process

    def call(self, operation: str, request: dict[str, Any], *, timeout: float = 120) -> Any:
        process = self.start()
        requests = cast(IO[str], process.stdin)
        environment = {name: value for name, value in os.environ.items() if name.lower() in PASSED_ON}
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

    def _collect(self, replies: IO[str]) -> None:
        for line in replies:
            if reply := json.loads(line):
                self._calls.pop(reply["id"]).set_result(reply)


helper = Helper()
