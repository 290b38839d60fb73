"""One run of a suite: the lab that is its own, the process, and the folder of results."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from queue import SimpleQueue

from devenv.backends.files import File, as_json, remove
from devenv.core import facts
from devenv.documents import SCHEMA, SuiteResult
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.suites import ginkgo
from devenv.workflows import bundle, load
from devenv.workflows.target import Target

SETTING = "DEVENV_SUITE"
MARKER = ".devenv-results"
Pass = tuple[Sequence[str], Mapping[str, str]]  # The arguments and the environment of one call of Ginkgo.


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


@dataclass(frozen=True)
class Started:
    process: subprocess.Popen[str]
    output: SimpleQueue[str]  # It ends with an empty text.

    def lines(self) -> Iterator[str]:
        return iter(self.output.get, "")


@contextlib.contextmanager
def _started(argv: Sequence[str], env: Mapping[str, str]) -> Iterator[Started]:
    """Its output is read all along, so that it runs on while that of another pass is shown."""

    def read() -> None:
        for line in chain(process.stdout or (), [""]):
            output.put(line)

    output, pipe = SimpleQueue[str](), subprocess.PIPE
    with subprocess.Popen(
        argv, env=env, errors="replace", stdin=subprocess.DEVNULL, stdout=pipe, stderr=subprocess.STDOUT
    ) as process:
        threading.Thread(target=read, daemon=True).start()
        yield Started(process, output)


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

    def through(self, passes: Iterable[Pass], *, overlap: bool = False) -> SuiteResult:
        """After Ctrl-C, the results so far are still saved.

        With `overlap`, a pass starts when a spec of the one before has ended. Sooner, it would slow the longest spec.
        """
        began, status = time.monotonic(), 0
        with contextlib.ExitStack() as stack, (self.folder / "suite.log").open("a", buffering=1) as log:
            waiting, started = deque(passes), deque[Started]()

            def start() -> None:
                started.append(stack.enter_context(_started(*waiting.popleft())))

            try:
                while started or waiting:
                    if not started:
                        start()
                    for line in started[0].lines():
                        log.write(line)
                        self.target.reporter.say(line.rstrip("\n"))
                        if overlap and waiting and line.startswith(ginkgo.SPEC_HAS_ENDED):
                            start()
                    status = started.popleft().process.wait() or status
            except KeyboardInterrupt:
                self.target.reporter.say("Waiting for the suite to clean up. Ctrl-C again ends it at once.")
                for one in started:
                    _interrupt_descendants(one.process.pid)
                with contextlib.suppress(KeyboardInterrupt):
                    log.writelines(line for one in started for line in one.lines())
                self._conclude(InterruptError.exit_status, time.monotonic() - began)
                self.target.reporter.say(f"The results so far are in {self.folder}.")
                raise
        return self._conclude(status, time.monotonic() - began)

    def _conclude(self, status: int, seconds: float) -> SuiteResult:
        if junit := sorted(self.artifacts.glob("junit*.xml")):
            ginkgo.merge_junit(junit, self.folder / "junit.xml")
        specs = ginkgo.merged(sorted(self.artifacts.glob("report*.json")), self.left_out)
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
