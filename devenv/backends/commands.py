"""Running other programs, with a deadline and an error that quotes them."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path

from devenv.engine import scope
from devenv.engine.modes import USUAL_UMASK
from devenv.errors import DevenvError, HostError

# Debian leaves the sbin folders off an ordinary user's PATH.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

Argv = Sequence[str | Path]

_ADDED: ContextVar[Mapping[str, str]] = ContextVar("added variables")


class CommandError(DevenvError):
    def __init__(self, message: str, output: str) -> None:
        quoted = [f"  {line}" for line in output.splitlines() if line.strip()][-25:]
        super().__init__("\n".join([message, *quoted]))
        self.output = output


def environment() -> dict[str, str]:
    """The environment for devenv's own downloads, and for the programs that it starts."""
    return {**os.environ, **_ADDED.get({})}


@contextlib.contextmanager
def adding(variables: Mapping[str, str]) -> Iterator[None]:
    """Add to `environment` for the caller and its steps alone, since one process may work on several labs."""
    token = _ADDED.set(variables)
    try:
        yield
    finally:
        _ADDED.reset(token)


def find_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=SYSTEM_PATH)


@functools.cache
def _ending_with_us() -> tuple[str, ...]:
    """A prefix that ends a program with devenv, or `kind create` could outlive a killed `up` and undo later work."""
    setpriv = find_program("setpriv")
    return (setpriv, "--pdeathsig", "KILL") if setpriv else ()


def run(
    argv: Argv, *, timeout: float = 600, cwd: Path | None = None, env: Mapping[str, str] | None = None, stdin: str = ""
) -> str:
    """Return the program's standard output. `env` is added to the variables of `environment`."""
    name = Path(argv[0]).name
    program = find_program(str(argv[0]))
    if program is None:
        raise HostError(f"{argv[0]} is not installed", hint="Install it, or run `devenv prepare`.")
    # A file in memory, not a pipe: once communicate() has timed out, it never writes the rest of its input.
    with os.fdopen(os.memfd_create("stdin"), "w+", encoding="utf-8") as source:
        source.write(stdin)
        source.seek(0)
        process = subprocess.Popen(
            [*_ending_with_us(), program, *argv[1:]],
            cwd=cwd,
            env={**environment(), **(env or {})},
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            umask=USUAL_UMASK,
            start_new_session=True,  # So that its children can be ended with it.
        )
    with process:
        try:
            with scope.waiting():
                output, errors = _communicate(process, timeout, name)
        except BaseException:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode:
        raise CommandError(f"{name} failed with status {process.returncode}:", f"{output}\n{errors}")
    return output


def _communicate(process: subprocess.Popen[str], timeout: float, name: str) -> tuple[str, str]:
    deadline = time.monotonic() + timeout
    while True:
        try:
            return process.communicate(timeout=0.2)
        except subprocess.TimeoutExpired as running:
            if time.monotonic() > deadline:
                output = (running.stdout or b"") + (running.stderr or b"")
                raise CommandError(f"{name} did not end in {timeout:.0f} s:", output.decode(errors="replace")) from None
            scope.checkpoint()
