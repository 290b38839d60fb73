"""Whether the published controllers can be had, found out in a moment."""

import contextvars
import queue
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx

from devenv.backends.downloads import shown
from devenv.backends.http_transfer import Router
from devenv.backends.registry import registry_of
from devenv.labs.embedded.controllers.controller import EmbeddedController

PATIENCE_SECONDS = 4


def out_of_reach(controllers: Sequence[EmbeddedController]) -> list[str]:
    """The servers that are needed and do not answer."""
    registries = {registry_of(one.source.image) for one in controllers if not one.program.is_fetched}
    probes: dict[str, Callable[[], bool]] = {host: partial(_is_a_registry, host) for host in sorted(registries)}
    for url in [one.source.url for one in controllers if not one.source.is_fetched][:1]:
        probes[shown(url)] = partial(_exists, url)

    # Threads that may be left behind, since nothing else bounds the wait for a name server.
    results: queue.SimpleQueue[tuple[str, bool]] = queue.SimpleQueue()
    for name in probes:
        run = contextvars.copy_context().run  # With the lab's proxies.
        threading.Thread(target=run, args=[lambda n=name: results.put((n, probes[n]()))], daemon=True).start()
    deadline = time.monotonic() + PATIENCE_SECONDS
    answers: dict[str, bool] = {}
    try:
        while len(answers) < len(probes):
            answers.update([results.get(timeout=max(0, deadline - time.monotonic()))])
    except queue.Empty:
        pass
    return [name for name in probes if not answers.get(name)]


def _status(url: str) -> int:
    try:
        with (
            httpx.Client(transport=Router(), timeout=PATIENCE_SECONDS) as client,
            client.stream("GET", url) as response,
        ):
            return response.status_code
    except (httpx.HTTPError, httpx.InvalidURL, OSError):
        return 0


def _is_a_registry(host: str) -> bool:
    return any(_status(f"{scheme}://{host}/v2/") in (200, 401) for scheme in ("https", "http"))


def _exists(url: str) -> bool:
    match urlsplit(url).scheme:
        case "http" | "https":
            return 200 <= _status(url) < 400
        case "file":
            return Path(unquote(urlsplit(url).path)).exists()
    return Path(url).exists()
