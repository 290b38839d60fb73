"""Performs requests for one devenv command, a JSON line each, until that command closes the pipe."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

from devenv.helper.command import HELPER


@contextlib.contextmanager
def _locked(folder: str | None, mode: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):
            if folder:
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
                fcntl.flock(descriptor, mode)
        yield


def main(lab_folder: str | None) -> None:
    """Operations outlive a command that is killed, so a lab's next session first waits for them."""
    # Ctrl-C must not cut an operation short, least of all the package manager.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    speaking = threading.Lock()

    def perform(call: dict[str, Any]) -> None:
        with _locked(lab_folder, fcntl.LOCK_SH):
            done = subprocess.run(
                [*HELPER, call["operation"]],
                input=json.dumps(call["request"]),
                env=os.environ | call["environment"],
                capture_output=True,
                text=True,
                start_new_session=True,
            )
        reply = {"id": call["id"], "status": done.returncode, "output": done.stdout, "errors": done.stderr}
        # The command may have ended meanwhile, and sys.stdout would complain of that once more at exit.
        with speaking, contextlib.suppress(BrokenPipeError), os.fdopen(os.dup(sys.stdout.fileno()), "w") as pipe:
            print(json.dumps(reply), file=pipe)

    with _locked(lab_folder, fcntl.LOCK_EX):
        print("ready", flush=True)
    for line in sys.stdin:
        threading.Thread(target=perform, args=[json.loads(line)]).start()
