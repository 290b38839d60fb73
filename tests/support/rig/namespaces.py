"""The bare machine: its namespaces and folders, and running commands in it."""

import os
import re
import signal
import subprocess
from pathlib import Path

from devenv.backends.commands import SYSTEM_PATH, CommandError, run
from devenv.engine.waiting import last_lines, wait_for
from devenv.errors import UsageError
from tests.support.rig import cgroups, public
from tests.support.rig.paths import BUILDS, CHECKOUT, DATA, MACHINES, shared_with_machines

NAMESPACES = ("--mount", "--net", "--pid", "--ipc", "--uts", "--cgroup")


class Namespaces:
    """All that is known about a machine is in its state folder, so any process can use or stop it by name."""

    def __init__(self, name):
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            raise UsageError(f"{name!r} is no name for a machine", hint="Use lower-case letters, digits and dashes.")
        self.name = name
        self.state = MACHINES / name

    @property
    def environment(self):
        return {"PATH": SYSTEM_PATH, "HOME": "/root", "USER": "root", "LANG": "C.UTF-8"}

    @property
    def pid(self):
        """The machine's first process as the host numbers it, or None when the machine is not running."""
        try:
            pid = int((self.state / "pid").read_text())
        except (FileNotFoundError, ValueError):
            return None
        return pid if pid in cgroups.members(self._cgroups()[0]) else None

    def boot(self):
        if self.pid:
            raise UsageError(f"the machine {self.name} is running already")
        self.stop()
        (self.state / "logs").mkdir(parents=True)
        self._power_on()

    def reboot(self):
        """As a power cut would: only the files outside /run are left."""
        self._power_off()
        (self.state / "booted").unlink()
        self._power_on()

    def stop(self):
        self._power_off()
        run(["rm", "--recursive", "--force", "--one-file-system", self.state])

    def path(self, inside):
        """Where the host can read and write one of the machine's files. Absolute links lead out of the machine."""
        return Path(f"/proc/{self._running_pid()}/root") / Path(inside).relative_to("/")

    def command(self, argv, cwd=CHECKOUT):
        """The command line that runs `argv` inside. Start it with `environment`."""
        return self._joined("nsenter", f"--target={self._running_pid()}", *NAMESPACES, "env", f"--chdir={cwd}", *argv)

    def run(self, argv, env=None, *, check=True, timeout=600, cwd=CHECKOUT, stdin=""):
        """Run a command inside, with `env` added to the machine's variables, and return the CompletedProcess."""
        variables = {**self.environment, **(env or {})}
        result = subprocess.run(
            self.command(argv, cwd),
            env=variables,
            input=stdin,
            capture_output=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
        if check and result.returncode:
            raise CommandError(f"{argv[0]} failed with status {result.returncode}:", result.stdout + result.stderr)
        return result

    def start_service(self, name, argv, *, ready):
        """Leave a daemon running until the machine stops, and wait until the command `ready` succeeds."""
        log = self.state / "logs" / f"{name}.log"
        pid = self.run(["sh", "-c", 'setsid "$@" >"$0" 2>&1 </dev/null & echo $!', log, *argv], cwd="/").stdout.strip()
        wait_for(
            f"{name} to answer",
            lambda: self.run(ready, check=False).returncode == 0,
            timeout=120,
            interval=0.2,
            alive=self.path(f"/proc/{pid}").exists,
            evidence=lambda: last_lines(log),
        )

    def _power_on(self):
        folders = cgroups.folders_for(self.name)
        (self.state / "cgroups").write_text("".join(f"{folder}\n" for folder in folders))
        cgroups.create(folders)
        boot = [DATA / "machine/boot", self.state, public.ADDRESS, BUILDS / "capabilities", *shared_with_machines()]
        log = self.state / "logs/boot.log"
        with log.open("w") as output:
            argv = ["setsid", "--fork", *self._joined("unshare", "--fork", *NAMESPACES, *boot)]
            subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd="/", check=True)
        wait_for(
            "the machine to boot",
            (self.state / "booted").exists,
            timeout=60,
            alive=lambda: self.pid or not log.stat().st_size,
            evidence=lambda: last_lines(log),
        )

    def _power_off(self):
        """The kernel ends every process with the first one, and drops the mounts and links with the last."""
        if pid := self.pid:
            os.kill(pid, signal.SIGKILL)
        wait_for("the machine's processes to end", lambda: cgroups.remove(self._cgroups()), timeout=120)

    def _running_pid(self):
        if not (pid := self.pid):
            raise UsageError(f"the machine {self.name} is not running")
        return pid

    def _joined(self, *argv):
        return [str(part) for part in (DATA / "machine/join", self.state, *argv)]

    def _cgroups(self):
        record = self.state / "cgroups"
        return [Path(line) for line in record.read_text().splitlines()] if record.exists() else []
