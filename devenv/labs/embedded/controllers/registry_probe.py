"""Whether the published controllers can be had. It asks as a download would, so a slow network is no obstacle."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from devenv.backends import network
from devenv.backends.downloads import exists, shown
from devenv.backends.registry import registry_of
from devenv.engine import scope
from devenv.labs.embedded.controllers.controller import EmbeddedController

SPEAKS_NO_TLS = re.compile(r"SSL: (?!CERTIFICATE)|refused")


def out_of_reach(controllers: Sequence[EmbeddedController]) -> list[str]:
    """The servers that are needed and do not answer, each with the reason."""
    registries = {registry_of(one.source.image) for one in controllers if not one.program.is_fetched}
    probes: dict[str, Callable[[], str]] = {host: partial(_why_no_registry, host) for host in sorted(registries)}
    for url in [one.source.url for one in controllers if not one.source.is_fetched][:1]:
        probes[shown(url)] = partial(_why_no_file, url)
    reasons = scope.in_parallel(lambda probe: probe(), probes.values())
    return [f"{name}: {reason}" for name, reason in zip(probes, reasons, strict=True) if reason]


def _why_no_registry(host: str) -> str:
    """A local registry may speak plain HTTP. The reason is that of HTTPS."""

    def why_not(scheme: str) -> str:
        try:
            status = network.status(f"{scheme}://{host}/v2/", host)
        except network.UnreachableError as error:
            return error.reason
        return "" if status in (200, 401) else f"it answers {status}"

    secure = why_not("https")
    return "" if not secure or (SPEAKS_NO_TLS.search(secure) and not why_not("http")) else secure


def _why_no_file(url: str) -> str:
    try:
        return "" if exists(url) else "there is no such file"
    except network.UnreachableError as error:
        return error.reason
