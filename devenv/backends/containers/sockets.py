"""Where an engine's socket is, decided as its own command line decides it."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from devenv.backends.commands import find_program
from devenv.backends.machine import closed_socket
from devenv.errors import HostError

ROOTFUL = {"docker": Path("/var/run/docker.sock"), "podman": Path("/run/podman/podman.sock")}
ADDRESS_VARIABLES = {"docker": "DOCKER_HOST", "podman": "CONTAINER_HOST"}


def find_socket(runtime: str, environ: Mapping[str, str]) -> Path:
    candidates = _candidates(runtime, environ)
    for socket in candidates:
        try:
            socket.stat()
        except PermissionError:
            raise closed_socket(runtime, socket) from None
        except OSError:
            continue
        if not os.access(socket, os.W_OK):
            raise closed_socket(runtime, socket)
        return socket
    raise _not_found(runtime, candidates)


def how_to_start(runtime: str, socket: Path) -> str:
    systemctl = "systemctl --user" if socket.is_relative_to("/run/user") else "sudo systemctl"
    return f"Start it with `{systemctl} start {runtime}.socket`."


def _candidates(runtime: str, environ: Mapping[str, str]) -> list[Path]:
    variable = ADDRESS_VARIABLES[runtime]
    if address := environ.get(variable):
        return [_local_socket(address, variable)]
    folder = environ.get("XDG_RUNTIME_DIR")
    if runtime == "podman":
        return [Path(folder, "podman/podman.sock")] if folder and os.geteuid() else [ROOTFUL[runtime]]
    if socket := _context_socket(environ):
        return [socket]
    return [ROOTFUL[runtime], *([Path(folder, "docker.sock")] if folder else [])]


def _context_socket(environ: Mapping[str, str]) -> Path | None:
    folder = Path(environ.get("DOCKER_CONFIG") or Path(environ.get("HOME") or Path.home(), ".docker"))
    config = folder / "config.json"
    try:
        name = environ.get("DOCKER_CONTEXT") or json.loads(config.read_text()).get("currentContext")
    except (OSError, ValueError):
        return None
    if not name or name == "default":
        return None
    description = folder / "contexts/meta" / hashlib.sha256(name.encode()).hexdigest() / "meta.json"
    try:
        address = json.loads(description.read_text())["Endpoints"]["docker"]["Host"]
    except (OSError, ValueError, KeyError):
        hint = "`docker context ls` lists the contexts, and `docker context use` picks one."
        raise HostError(f"the Docker context {name!r} does not exist", hint=hint) from None
    return _local_socket(address, f"the Docker context {name!r}")


def _local_socket(address: str, origin: str) -> Path:
    if not address.startswith("unix://"):
        raise HostError(
            f"{origin} points to {address}, which is not a socket on this machine",
            hint="A lab's containers use this machine's network and files, so pick an engine that runs here.",
        )
    return Path(address.removeprefix("unix://"))


def _not_found(runtime: str, candidates: list[Path]) -> HostError:
    if find_program(runtime):
        places = " or ".join(map(str, candidates))
        return HostError(f"{runtime} has no socket at {places}", hint=how_to_start(runtime, candidates[0]))
    other = next(name for name in ROOTFUL if name != runtime)
    if found := find_program(other):
        return HostError(
            f"CONTAINER_RUNTIME is {runtime}, but only {other} is installed ({found})",
            hint=f"Set CONTAINER_RUNTIME={other}, or run `devenv prepare` to install {runtime}.",
        )
    return HostError("neither docker nor podman is installed", hint=f"Run `devenv prepare` to install {runtime}.")
