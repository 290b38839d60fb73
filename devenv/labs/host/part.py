"""What the parts of a host lab have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from devenv.backends.services import ServiceStatus
from devenv.backends.tools import Tool
from devenv.engine.steps import Work
from devenv.model.networks import Address
from devenv.phases.site import Part

if TYPE_CHECKING:
    from devenv.phases.host.builds import Build
    from devenv.phases.host.site import HostSite


@dataclass(frozen=True)
class Image:
    """A container image. `name` is what precedes _IMAGE and _LOCAL_IMAGE in the settings.

    With a `build`, or a _LOCAL_IMAGE, that takes the place of the published one.
    """

    name: str
    published: str
    users: Literal["host", "pods", "host alone"] = "host"
    """All but the last are mirrored, since CAPM3's tests move the host's containers into a cluster."""
    build: "Build | None" = None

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
    site: "HostSite"

    def __init__(self, site: "HostSite") -> None:
        self.site = site
        self.lab = site.lab
        self.settings = site.settings

    @property
    def tools(self) -> list[Tool]:
        """Programs for the user too."""
        return []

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

    def logs(self) -> dict[str, Callable[[], str]]:
        return {}
