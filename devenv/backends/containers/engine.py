"""The connection to an engine, and what kind of engine it is."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from devenv.backends.commands import find_program
from devenv.backends.containers.sockets import ADDRESS_VARIABLES, ROOTFUL, find_socket, how_to_start
from devenv.backends.libraries import IMPORTING
from devenv.errors import DevenvError, HostError
from devenv.resources import TEMPLATES

if TYPE_CHECKING:
    from docker import APIClient

REQUEST_TIMEOUT = 300


class EngineAddress(TypedDict):
    runtime: str
    socket: str


@dataclass(frozen=True)
class Engine:
    runtime: str  # What answered, `docker` or `podman`, whichever was asked for: podman may serve Docker's socket.
    socket: Path
    version: str
    rootless: bool
    api: "APIClient"

    @property
    def address(self) -> EngineAddress:
        return {"runtime": self.runtime, "socket": str(self.socket)}

    @property
    def cli(self) -> list[str]:
        """The engine's command line, pointed at this socket."""
        url = f"unix://{self.socket}"
        return ["docker", f"--host={url}"] if self.runtime == "docker" else ["podman", "--remote", f"--url={url}"]

    def require_rootful(self, what: str) -> None:
        if self.rootless:
            variable = ADDRESS_VARIABLES[self.runtime]
            raise HostError(
                f"{what} needs a rootful engine, and the {self.runtime} at {self.socket} is rootless",
                hint=f"Set {variable}=unix://{ROOTFUL[self.runtime]}, or use BOOTSTRAP_CLUSTER=embedded.",
            )

    def inspect(self, kind: Literal["container", "image"], name: str) -> dict[str, Any] | None:
        """The engine's description of a container or an image, or None if it has none of that name."""
        from docker.errors import NotFound

        with self.attempt(f"inspect the {kind} {name}"), contextlib.suppress(NotFound):
            return dict(getattr(self.api, f"inspect_{kind}")(name))
        return None

    def state_of(self, container: str) -> dict[str, Any] | None:
        """The state, with `Running` and `Pid`, of a container that another program made."""
        return found["State"] if (found := self.inspect("container", container)) else None

    def kill(self, container: str, name: str) -> None:
        """Stop a container at once, even a paused one."""
        with self.attempt(f"stop the container {name}"):
            if (self.state_of(container) or {}).get("Paused"):
                self.api.unpause(container)
            self.api.stop(container, timeout=0)

    @property
    def variables(self) -> dict[str, str]:
        """Variables that point another program to this engine. Root's podman can do more without a socket."""
        if (self.socket, os.geteuid()) == (ROOTFUL["podman"], 0):
            return {}
        variables = {ADDRESS_VARIABLES[self.runtime]: f"unix://{self.socket}"}
        if self.runtime == "podman" and self.version.startswith("3.") and (podman := find_program("podman")):
            variables |= {
                "DEVENV_PODMAN": podman,
                "PATH": f"{TEMPLATES / 'podman-3'}:{os.environ.get('PATH', os.defpath)}",
            }
        return variables

    @contextlib.contextmanager
    def attempt(self, action: str) -> Iterator[None]:
        """Turn the SDK's failures into DevenvErrors. `action` completes "could not ..."."""
        from docker.errors import APIError, DockerException

        try:
            yield
        except APIError as error:
            raise DevenvError(f"{self.runtime} could not {action}: {error.explanation or error}") from error
        except (DockerException, OSError) as error:
            raise DevenvError(f"{self.runtime} could not {action}: {error}") from error


def connect(runtime: str, environ: Mapping[str, str] = os.environ) -> Engine:
    """`runtime` is CONTAINER_RUNTIME. Of `environ`, only the variables that the engines themselves read count."""
    with IMPORTING:
        from docker import APIClient
        from docker.errors import DockerException

    socket = find_socket(runtime, environ)
    try:
        api = APIClient(f"unix://{socket}", version="auto", timeout=REQUEST_TIMEOUT)
        version, info = api.version(), api.info()
    except (DockerException, OSError) as error:
        raise HostError(f"{runtime} does not answer on {socket}", hint=how_to_start(runtime, socket)) from error
    podman = any("Podman" in component["Name"] for component in version.get("Components", []))
    rootless = bool(info.get("Rootless")) or "name=rootless" in (info.get("SecurityOptions") or [])
    return Engine("podman" if podman else "docker", socket, version["Version"], rootless, api)
