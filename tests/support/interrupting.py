"""Signals `devenv down` at one line of Python after another, so that no test has to race it.

`python -m tests.support.interrupting HOME` prints what became of each attempt, by the line at which the signal landed.
"""

import json
import os
import signal
import sys
from pathlib import Path

from devenv.cli.main import main
from devenv.core import kinds
from devenv.engine import Ledger

# The files whose lines the main thread runs on its way into a run of steps, through it, and out again.
WATCHED = ("cli/main.py", "/interrupts.py", "engine/runner.py", "workflows/down.py", "workflows/running.py")
# Of these, only the start and the end of each function count, or there would be a thousand attempts.
LIBRARIES = ("/threading.py", "/concurrent/futures/", "click/core.py")
SECONDS_TO_END = 60


def trace(visit):
    """From the moment at which the command has taken the signals over. Until then they end the process."""

    def tracer(frame, event, _):
        file = frame.f_code.co_filename
        is_ours = file.endswith(WATCHED)
        if not (is_ours or any(name in file for name in LIBRARIES)):
            return None
        if callable(signal.getsignal(signal.SIGTERM)) and (event == "line") == is_ours:
            visit(f"{'/'.join(Path(file).parts[-2:])}:{frame.f_lineno}")
        return tracer

    sys.settrace(tracer)


def attempt(home, visit):
    """The exit status and the messages of `down`, on a lab that owns one folder."""
    (folder := home / "folder").mkdir(exist_ok=True)
    Ledger(home / ".local/state/devenv/default").claim(kinds.PATH, folder)
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        status = 1
        try:
            os.dup2(writing, 2)
            signal.alarm(SECONDS_TO_END)
            trace(visit)
            main(["down"])
        except SystemExit as ending:
            status = ending.code
        finally:
            os._exit(status)
    os.close(writing)
    with os.fdopen(reading) as errors:
        return errors.read(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def signal_at(place, number):
    sent = []

    def visit(here):
        if here == place and not sent:
            sent.append(os.write(2, b"signalled\n"))
            signal.raise_signal(number)

    return visit


def outcomes(home):
    said, _ = attempt(home, lambda here: os.write(2, f"\n@{here}\n".encode()))
    places = dict.fromkeys(line[1:] for line in said.splitlines() if line.startswith("@"))
    for count, place in enumerate(places):
        said, status = attempt(home, signal_at(place, (signal.SIGINT, signal.SIGTERM)[count % 2]))
        if "signalled" in said:  # How far the main thread gets into a wait depends on the other threads.
            yield place, {"status": status, "said": said}


if __name__ == "__main__":
    import devenv.cli.terminal
    import devenv.workflows.down  # noqa: F401 (imported once, for all attempts)

    os.environ["HOME"] = sys.argv[1]
    print(json.dumps(dict(outcomes(Path(sys.argv[1])))))
