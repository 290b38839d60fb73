"""What a pivot needs of each kind of lab."""

from abc import ABC, abstractmethod

from devenv.core import facts
from devenv.core.parts import OnLab
from devenv.engine import Work


class Management(OnLab, ABC):
    """The controllers and Ironic in one place: the place that the lab was assembled for."""

    def validate(self, target: facts.Pivot) -> None:
        """Raise if they cannot move from here to that target."""

    @abstractmethod
    def steps_that_install(self) -> list[str]:
        """After these of the lab's steps, the cluster can take Cluster API's objects."""

    def ensure_receiving(self, *, is_moving: bool) -> Work:
        """Whatever has to be otherwise here while clusterctl brings the objects, and its undoing."""
        yield from ()

    @abstractmethod
    def ensure_ironic_stopped(self) -> Work:
        """And its address given up, if that is to move."""

    @abstractmethod
    def ensure_ironic_emptied(self) -> Work: ...

    @abstractmethod
    def ensure_left(self) -> Work:
        """Remove what only a management cluster needs, now that the controllers are elsewhere."""
