"""Asking programs that may never answer."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Generic, TypeVar

from devenv.engine import scope
from devenv.engine.waiting import NotYetError
from devenv.errors import DevenvError, InterruptError

T = TypeVar("T")


class SilenceError(NotYetError):
    """A program neither answered nor refused."""


class Question(Generic[T]):
    """A call that begins at once, on a thread that nobody has to wait for. Its requests time out when `seconds` end."""

    def __init__(self, call: Callable[[], T], seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._future: Future[T] = Future()
        threading.Thread(target=contextvars.copy_context().run, args=[self._ask, call], daemon=True).start()

    def _ask(self, call: Callable[[], T]) -> None:
        outer = scope.CURRENT.get()
        scope.CURRENT.set(replace(outer, deadline=min(outer.deadline, self._deadline), watchdog=scope.Watchdog()))
        try:
            self._future.set_result(call())
        except OSError as error:
            self._future.set_exception(DevenvError(str(error)))
        except BaseException as error:
            is_late = isinstance(error, DevenvError) and time.monotonic() > self._deadline
            self._future.set_exception(self._silence() if is_late else error)

    def answer(self) -> T:
        """Raises what the call raised, or SilenceError."""
        while not self._future.done():
            if time.monotonic() > self._deadline:
                raise self._silence()
            with contextlib.suppress(TimeoutError):
                self._future.exception(timeout=0.1)
            if scope.CURRENT.get().cancelled.is_set():
                raise InterruptError
        return self._future.result()

    def failure(self) -> DevenvError | None:
        try:
            self.answer()
        except InterruptError:
            raise
        except DevenvError as error:
            return error
        return None

    def succeeds_within(self, seconds: float) -> bool:
        try:
            return self._future.exception(timeout=seconds) is None
        except TimeoutError:
            return False

    def answer_or(self, default: T) -> T:
        return default if self.failure() else self.answer()

    def _silence(self) -> SilenceError:
        return SilenceError(f"no answer in {self._seconds:.0f} s")
