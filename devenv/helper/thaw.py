"""Continues a sandbox's first process. Restarting that process would end the whole lab."""

import contextlib
import os
import signal
from typing import Any

from devenv.helper.places import Places


def main(request: dict[str, Any]) -> None:
    if pid := Places.of(request).init_pid():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
