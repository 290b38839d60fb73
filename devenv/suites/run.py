"""One run of a suite: the lab that is its own, the process, and the folder of results."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from devenv.backends.files import File, as_json, remove
from devenv.core import facts
from devenv.documents import SCHEMA, SuiteResult
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.suites import ginkgo
from devenv.workflows import bundle, load
from devenv.workflows.target import Target

SETTING = "DEVENV_SUITE"
MARKER = ".devenv-results"


def has_own_lab(target: Target, suite: str) -> bool:
    """Whether the suite's lab is up. Any other lab of that name is an error, since a run would wipe it."""
    ledger = facts.read_ledger(target.state_folder)
    if facts.is_up(ledger) and ledger.get(facts.SETTINGS).get(SETTING) != suite:
        raise UsageError(
            f"`e2e {suite}` did not make the lab {target.lab}, and will not wipe it",
            hint="Name another lab with --lab, or remove this one with `devenv down`.",
        )
    return facts.is_up(ledger)


def with_flags(target: Target, flags: Mapping[str, str]) -> Target:
    """The user's own flags still win."""
    return replace(target, flags={**flags, **target.flags})


def require_fit_for_results(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and ((folder / MARKER).exists() or not any(folder.iterdir()))):
        raise UsageError(f"{folder} holds something other than a suite's results", hint="Name another --output.")


@dataclass
class Run:
    """`left_out` has the reasons for which devenv leaves specs out, by their labels."""

    target: Target
    suite: str
    folder: Path
    left_out: Mapping[str, str]

    @property
    def artifacts(self) -> Path:
        """The suite's own folder, which it may empty."""
        return self.folder / "artifacts"

    def __post_init__(self) -> None:
        require_fit_for_results(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / MARKER).touch()
        for entry in set(self.folder.iterdir()) - {self.folder / MARKER}:
            remove(entry)

    def through(self, passes: Iterable[tuple[Sequence[str], Mapping[str, str]]]) -> SuiteResult:
        """Each pass has its arguments and its environment. After Ctrl-C, the results so far are still saved."""
        began, status = time.monotonic(), 0
        try:
            for number, (argv, env) in enumerate(passes, 1):
                try:
                    status = self._follow(argv, env) or status
                finally:
                    for report in *self.artifacts.glob(ginkgo.REPORT), *self.artifacts.glob("junit*.xml"):
                        report.replace(self.artifacts / f"pass-{number}{report.suffix}")
        except KeyboardInterrupt:
            self._conclude(InterruptError.exit_status, time.monotonic() - began)
            self.target.reporter.say(f"The results so far are in {self.folder}.")
            raise
        return self._conclude(status, time.monotonic() - began)

    def _follow(self, argv: Sequence[str], env: Mapping[str, str]) -> int:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with (
            (self.folder / "suite.log").open("a", buffering=1) as log,
            subprocess.Popen(argv, env=env, errors="replace", **pipes) as process,  # type: ignore[call-overload]
        ):
            try:
                for line in process.stdout:
                    log.write(line)
                    self.target.reporter.say(line.rstrip("\n"))
            except KeyboardInterrupt:
                self.target.reporter.say("Waiting for the suite to clean up. Ctrl-C again ends it at once.")
                _interrupt_descendants(process.pid)
                log.writelines(process.stdout)
                raise
        return int(process.returncode)

    def _conclude(self, status: int, seconds: float) -> SuiteResult:
        if junit := sorted(self.artifacts.glob("pass-*.xml")):
            ginkgo.merge_junit(junit, self.folder / "junit.xml")
        specs = ginkgo.merged(sorted(self.artifacts.glob("pass-*.json")), self.left_out)
        outcomes = {spec["result"] for spec in specs}
        result: SuiteResult = {
            "schema": SCHEMA,
            "suite": self.suite,
            "lab": self.target.lab,
            "ok": status == 0 and ginkgo.PASSED in outcomes and ginkgo.FAILED not in outcomes,
            "status": status,
            "seconds": round(seconds, 1),
            "folder": str(self.folder),
            "specs": specs,
        }
        File(self.folder / "summary.json", as_json(result)).write()
        try:
            if lab := load.stored(self.target):
                bundle.write(lab, self.folder / "lab.tar.gz")
        except (DevenvError, OSError) as error:
            self.target.reporter.warn([f"the results lack the lab's bundle: {error}"])
        return result


def _interrupt_descendants(pid: int) -> None:
    """Ctrl-C on a terminal reaches Ginkgo by itself, but a signal that a CI job sends to devenv alone does not."""
    import psutil

    with contextlib.suppress(psutil.Error, OSError):
        if os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp():
            return
        for child in psutil.Process(pid).children(recursive=True):
            if child.name() == "ginkgo":
                for process in child, *child.children():
                    process.send_signal(signal.SIGINT)
                return
        os.kill(pid, signal.SIGTERM)
