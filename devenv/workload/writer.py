"""What the two ways of writing an image to a host have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from devenv.core import Assembly, OnLab
from devenv.core.conditions import Act, Condition, Stage
from devenv.engine import Wait, Work, wait_for
from devenv.errors import UsageError
from devenv.model.nodes import Node
from devenv.model.workload import DiskImage

SECONDS_FOR_A_HOST = 3600


@dataclass(frozen=True)
class ConfigDrive:
    meta_data: dict[str, Any]
    user_data: str


class Writer(OnLab, ABC):
    def __init__(self, assembly: Assembly, node: Node) -> None:
        super().__init__(assembly)
        self._node = node
        self.waits: list[Wait] = []  # What `ensure_written` has left to a controller.

    def validate(self, act_in: Callable[[Stage], Act]) -> None:
        """Raise unless the host is there for us to write to, or to wipe. `act_in` picks the command's column."""
        condition = self._condition()
        if act_in(condition.stage) is Act.REFUSE:
            raise UsageError(condition.describe(), hint=self._way_out(condition))

    @abstractmethod
    def _condition(self) -> Condition: ...

    def _way_out(self, condition: Condition) -> str:
        return self.assembly.registrar.way_out([condition])

    @abstractmethod
    def image_url(self) -> str | None:
        """What the host has, or is being given."""

    @abstractmethod
    def ensure_written(self, image: DiskImage, drive: ConfigDrive) -> Work: ...

    @abstractmethod
    def ensure_wiped(self) -> Work:
        """Ends when the host is available."""

    def _console(self) -> str:
        return self.assembly.platform.console_tail(self._node)

    def _wait_until(self, state: str, probe: Callable[[], bool]) -> None:
        fact, interval = f"{self._node.name} to be {state}", seconds_between_looks(self.assembly)
        wait_for(fact, probe, timeout=SECONDS_FOR_A_HOST, interval=interval, evidence=self._console)


def seconds_between_looks(assembly: Assembly) -> float:
    """Each look costs Ironic and Kubernetes time that VMs need, and more with every node."""
    return min((2 if assembly.lab.boots_agents else 0.5) + len(assembly.lab.nodes) / 50, 10)
