"""What a container should be."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from devenv.backends.cache import fingerprint


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    read_only: bool = False


@dataclass(frozen=True)
class Port:
    """A container's TCP port, published on one address of the host."""

    address: str
    host: int
    container: int


@dataclass(frozen=True)
class Container:
    """An empty `entrypoint`, `command` or `user` means the image's own."""

    name: str
    image: str
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    mounts: tuple[Mount, ...] = ()
    host_network: bool = False
    ports: tuple[Port, ...] = ()
    privileged: bool = False
    devices: tuple[str, ...] = ()
    user: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    restarts: bool = False  # Whether the engine starts it again when it ends.
    revision: str = ""  # Any text that changes when it must be replaced, such as a fingerprint of the files it reads.

    def fingerprint(self) -> str:
        return fingerprint(json.dumps(asdict(self), sort_keys=True, default=str))
