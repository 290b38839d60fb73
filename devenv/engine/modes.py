"""Modes that do not depend on the user's umask.

The umask belongs to the process, which may be a program that uses the Python API, so devenv does not change that one.
"""

import contextvars
import ctypes
import functools
import os
import re
import stat
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import ParamSpec, TypeVar

from devenv.engine import scope

P = ParamSpec("P")
T = TypeVar("T")

USUAL_UMASK = 0o022
PUBLIC = 0o755  # QEMU and the containers run as other users, and must be able to read.
CLONE_FS = 0x200


def umask() -> int:
    """The calling thread's. `os.umask` tells it only by changing it."""
    status = Path("/proc/thread-self/status").read_text(errors="replace")
    return int(found[1], 8) if (found := re.search(r"^Umask:\s*(\d+)", status, re.MULTILINE)) else USUAL_UMASK


def take_usual_umask() -> None:
    """Give the calling thread a umask of its own, which the threads and the programs that it starts inherit."""
    if umask() != USUAL_UMASK and ctypes.CDLL(None).unshare(CLONE_FS) == 0:
        os.umask(USUAL_UMASK)


def under_usual_umask(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that makes files, and may be called outside a step. Steps have the usual umask already."""

    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        if scope.CURRENT.get().step or umask() == USUAL_UMASK:
            return function(*arguments, **options)
        context, cancelled = contextvars.copy_context(), threading.Event()
        context.run(scope.CURRENT.set, replace(scope.CURRENT.get(), cancelled=cancelled))
        with ThreadPoolExecutor(1, initializer=take_usual_umask) as pool:
            try:
                return pool.submit(lambda: context.run(function, *arguments, **options)).result()
            finally:
                cancelled.set()

    return call


def make_folder(folder: Path, mode: int = PUBLIC) -> None:
    """Missing parents are made public. A folder that exists keeps its mode."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        if (found := stat.S_IMODE(folder.stat().st_mode)) & mode != mode:
            folder.chmod(found | mode)
