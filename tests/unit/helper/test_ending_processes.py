import json
import os
import signal
import subprocess
import sys

import psutil

from devenv.helper import linux, places, stop
from tests.support.labs import eventually


def test_a_recycled_process_id_is_not_signalled(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "STATE", tmp_path.parent)
    sandbox = places.Places(tmp_path.name)
    with subprocess.Popen(["sleep", "60"]) as stranger:
        sandbox.identity.write_text(json.dumps([stranger.pid, linux.start_time(os.getpid())]))
        stop.end_processes(sandbox)
        assert stranger.poll() is None
        sandbox.identity.write_text(json.dumps([stranger.pid, linux.start_time(stranger.pid)]))
        stop.end_processes(sandbox)
        assert stranger.wait(5) == -signal.SIGKILL


def test_a_program_ends_with_the_command_that_ran_it():
    with subprocess.Popen(
        [sys.executable, "-c", "from devenv.backends.commands import run; run(['sleep', '60'])"]
    ) as devenv:
        (program,) = eventually(lambda: [one for one in psutil.Process(devenv.pid).children() if one.name() == "sleep"])
        devenv.kill()
    eventually(lambda: not program.is_running() or program.status() == psutil.STATUS_ZOMBIE, 10)
