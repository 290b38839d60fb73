"""Ctrl-C and SIGTERM end a command with status 130, wherever they land, and with advice that fits the command."""

import atexit
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

from devenv.cli.output import lab_flag
from devenv.errors import InterruptError

SIGNALS = signal.SIGINT, signal.SIGTERM
SECONDS_BEFORE_REPEATING = 0.05

BUILDING = {"up", "prepare", "configure", "launch"}
CHANGING = {"provision", "deprovision", "fetch", "render", "ipxe", "reload", "restart", "cache", "snapshot", "reset"}


def advice(command: str | None, lab: str | None) -> str:
    """It says "the same command", because the lab may not yet have recorded the command's options."""
    if lab is None:  # The command had not begun.
        return ""
    if command in BUILDING:
        return f"Run the same command to finish the lab, or `devenv down{lab_flag(lab)}` to remove it."
    if command == "down":
        return "Some of the lab may be left. Run the same command to remove it."
    return "Run the same command to finish what it began." if command in CHANGING else ""


class Interrupts:
    """A signal is a KeyboardInterrupt inside `raised`. Outside it there is nothing to undo, so the process ends."""

    def __init__(self) -> None:
        self.seen = False
        self._raises = self._was_dropped = False

    def take_over(self) -> None:
        for number in SIGNALS:  # Even if ignored: a script's background job starts with SIGINT ignored.
            signal.signal(number, self._handle)
            # As it shuts down, Python would let a signal kill a command that has finished.
            atexit.register(signal.signal, number, signal.SIG_IGN)
        sys.unraisablehook = self._repeat

    @contextlib.contextmanager
    def raised(self) -> Iterator[None]:
        try:
            self._raises = True
            yield
        finally:
            self._raises = False
        if self._was_dropped:
            raise KeyboardInterrupt

    def _handle(self, *_: object) -> None:
        self.seen = True
        if self._raises:
            raise KeyboardInterrupt
        os._exit(InterruptError.exit_status)

    def _repeat(self, dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finalizer, and the command would go on."""
        if dropped.exc_type is not KeyboardInterrupt:
            sys.__unraisablehook__(dropped)
            return
        self._was_dropped = True
        again = threading.Timer(SECONDS_BEFORE_REPEATING, os.kill, [os.getpid(), signal.SIGINT])
        again.daemon = True
        again.start()
