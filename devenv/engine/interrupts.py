"""Holding Ctrl-C back from code that waits for threads.

A KeyboardInterrupt inside `threading` or `concurrent.futures` can leave a lock held, and the threads then never end.
"""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

from devenv.errors import InterruptError


@contextlib.contextmanager
def deferred(notify: Callable[[], object]) -> Iterator[None]:
    """The first interrupt calls `notify`, and raises InterruptError when the block ends. A second is not held back."""
    is_main = threading.current_thread() is threading.main_thread()  # No other thread gets signals.
    found = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    handlers = {number: handler for number, handler in found.items() if is_main and callable(handler)}
    interrupted = False

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        try:
            handlers[signal.Signals(number)](number, frame)
        except KeyboardInterrupt:
            if interrupted:
                raise
            interrupted = True
            notify()

    try:
        for number in handlers:
            signal.signal(number, handle)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if interrupted:
            raise InterruptError
