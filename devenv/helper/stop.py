"""Removes a sandbox. Its processes, links and mounts end with its first process; nothing is killed by name."""

import contextlib
import os
import select
import shutil
import signal
from typing import Any

from devenv.errors import DevenvError
from devenv.helper.places import Places

SECONDS_TO_END = 60


def main(request: dict[str, Any]) -> None:
    places = Places.of(request)
    end_processes(places)
    for folder in places.run, places.state:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder)
        with contextlib.suppress(OSError):  # Other labs may still use the parent.
            if not places.home:
                folder.parent.rmdir()


def end_processes(places: Places) -> None:
    if (pid := places.init_pid()) is None:
        return
    with contextlib.suppress(ProcessLookupError):
        process = os.pidfd_open(pid)
        if places.init_pid() == pid:
            signal.pidfd_send_signal(process, signal.SIGKILL)
            if not select.select([process], [], [], SECONDS_TO_END)[0]:
                raise DevenvError(f"process {pid} is still there {SECONDS_TO_END} s after SIGKILL")
