"""`python -m devenv.helper OPERATION [REQUEST_FILE]`: a JSON request in, a JSON reply out.

`session [LAB_FOLDER]` reads one request after another, so that a command asks for sudo only once.
"""

import importlib
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

from devenv.errors import DevenvError

# The services of running labs name their operations, so those names stay.
MODULES = {"portal": "namespace_agent", "gateway": "port_forwarder"}
OPERATIONS = {
    *("session", "packages", "links", "remove", "start", "stop", "thaw", "launch", "switch", *MODULES),
    *("daemons", "firewall", "interfaces", "veth", "host_lock", "symlink", "trial"),
}


def main(operation: str, request_file: str | None = None) -> int:
    if operation not in OPERATIONS:
        sys.exit(f"unknown operation: {operation}")
    os.umask(0o022)  # sudo passes on a stricter one, and the user must read what root leaves.
    request: Any = request_file
    if operation != "session":
        request = json.loads(Path(request_file).read_text() if request_file else sys.stdin.read())
    try:
        reply = importlib.import_module(f"devenv.helper.{MODULES.get(operation, operation)}").main(request)
    except (DevenvError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    if operation != "session":
        print(json.dumps(reply))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
