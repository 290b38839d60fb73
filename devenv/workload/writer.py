"""What the two ways of writing an image to a host have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from devenv.engine.steps import Work
from devenv.model.nodes import Node
from devenv.model.workload import DiskImage
from devenv.phases.site import Site

SECONDS_FOR_A_HOST = 3600


@dataclass(frozen=True)
class ConfigDrive:
    meta_data: dict[str, Any]
    user_data: str


class Writer(ABC):
    def __init__(self, site: Site, node: Node) -> None:
        self._site = site
        self._node = node

    @abstractmethod
    def refuse(self) -> None:
        """Raise unless the host is there for us to write to, or to wipe."""

    @abstractmethod
    def image_url(self) -> str | None:
        """What the host has, or is being given."""

    @abstractmethod
    def written(self, image: DiskImage, drive: ConfigDrive) -> Work: ...

    @abstractmethod
    def wiped(self) -> Work:
        """Ends when the host is available."""


def seconds_between_looks(site: Site) -> float:
    """Each look costs Ironic and Kubernetes time that VMs need, and more with every node."""
    return min((2 if site.lab.boots_agents else 0.5) + len(site.lab.nodes) / 50, 10)
