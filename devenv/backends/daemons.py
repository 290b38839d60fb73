"""Reaching the host's libvirt and container engine, and having root start them if need be."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from devenv.backends import hypervisor, privileged
from devenv.backends.containers import Engine, connect
from devenv.backends.containers.sockets import ADDRESS_VARIABLES, ROOTFUL
from devenv.engine import Change
from devenv.errors import DevenvError, HostError


def start(name: str) -> None:
    privileged.call("daemons", {"name": name, "uid": os.getuid()}, timeout=300)


def engine_at(runtime: str, socket: Path | str) -> Engine:
    return connect(runtime, {ADDRESS_VARIABLES[runtime]: f"unix://{socket}"})


def find_engine(runtime: str, environ: Mapping[str, str]) -> Engine:
    """Connect as the engine's own command would, but fall back from the user's podman socket to the system's."""
    try:
        return connect(runtime, environ)
    except HostError:
        if runtime == "podman" and ADDRESS_VARIABLES[runtime] not in environ:
            return engine_at(runtime, ROOTFUL[runtime])
        raise


def ensure_libvirt_started(uri: str) -> Iterator[Change]:
    try:
        hypervisor.answers(uri)
    except DevenvError:
        yield Change("update", "access to libvirt", partial(_start_libvirt, uri))


def _start_libvirt(uri: str) -> None:
    start("libvirt")
    try:
        hypervisor.answers(uri)
    except DevenvError as error:
        raise HostError(error.message, hint="Start libvirtd, then run the command again.") from error
