"""Lists links, addresses and routes while other programs change them."""

import contextlib
import time
from collections.abc import Callable, Iterable
from typing import Any

from pyroute2 import NetlinkDumpInterrupted

from devenv.errors import DevenvError

ATTEMPTS, PAUSE = 200, 0.05


def listed(dump: Callable[..., Iterable[Any]], **filters: int) -> list[Any]:
    """Repeat a listing until it is whole. The kernel breaks it off at any change, as when a container starts."""
    for _ in range(ATTEMPTS):
        with contextlib.suppress(NetlinkDumpInterrupted):
            return list(dump(**filters))
        time.sleep(PAUSE)
    raise DevenvError("the network interfaces change too fast to be listed", hint="Try again when they have settled.")
