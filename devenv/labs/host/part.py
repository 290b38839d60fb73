"""What the parts of a host lab have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from devenv.backends.services import ServiceStatus
from devenv.core import Part, Restart
from devenv.core.parts import FetchedLog
from devenv.engine import Work
from devenv.model.networks import Address


class Build(ABC):
    """An image that is built on the host, under the name `reference`."""

    reference: str

    @abstractmethod
    def validate(self) -> None: ...

    @abstractmethod
    def changes(self) -> Work: ...

    @abstractmethod
    def warnings(self) -> Iterator[str]: ...


@dataclass(frozen=True)
class Image:
    """A container image. `name` is what precedes _IMAGE and _LOCAL_IMAGE in the settings.

    With a `build`, or a _LOCAL_IMAGE, that takes the place of the published one.
    """

    name: str
    published: str
    users: Literal["host", "pods", "host alone"] = "host"
    """Images of the host's containers are mirrored too, since CAPM3's tests move those containers into a cluster.

    `host alone` is for images that no cluster could use, which are not mirrored.
    """
    build: Build | None = None

    @property
    def step(self) -> str:
        """The step that brings it to the host's engine."""
        return f"{self.name.lower().replace('_', '-')}-image"


@dataclass(frozen=True)
class Listener:
    """A port that one of the lab's containers needs on the host."""

    container: str
    address: Address | str
    port: int
    protocol: str = "tcp"


class HostPart(Part):
    def images(self) -> Iterator[Image]:
        yield from ()

    def listeners(self) -> Iterator[Listener]:
        yield from ()

    def has_processes(self) -> bool:
        """If any part has, the lab has a supervisor, and the step `supervisor` that starts it."""
        return False

    def root_work(self) -> Work:
        """The work that takes the privileged helper, to be observed before anything runs."""
        yield from ()

    def statuses(self) -> Iterator[ServiceStatus]:
        yield from ()

    @property
    def source_of_statuses(self) -> str:
        """The program that `statuses` asks."""
        return self.settings.container_runtime

    def restarts(self) -> dict[str, Restart]:
        return {}

    def logs(self) -> dict[str, FetchedLog]:
        return {}
