"""Performs requests for one devenv command, a JSON line each, until that command closes the pipe."""

import json
import os
import signal
import subprocess
import sys
import threading
from typing import Any

from devenv.helper.command import HELPER


def main(_: None) -> None:
    # Ctrl-C must not cut an operation short, least of all the package manager.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    speaking = threading.Lock()

    def perform(call: dict[str, Any]) -> None:
        done = subprocess.run(
            [*HELPER, call["operation"]],
            input=json.dumps(call["request"]),
            env=os.environ | call["environment"],
            capture_output=True,
            text=True,
            start_new_session=True,
        )
        with speaking:
            reply = {"id": call["id"], "status": done.returncode, "output": done.stdout, "errors": done.stderr}
            print(json.dumps(reply), flush=True)

    print("ready", flush=True)
    for line in sys.stdin:
        threading.Thread(target=perform, args=[json.loads(line)]).start()
