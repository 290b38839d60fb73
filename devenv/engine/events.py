"""What a run reports. The progress display, JSON and the log are views of this one stream."""

from collections.abc import Callable, Mapping
from typing import NamedTuple


class Planned(NamedTuple):
    """A run begins. It has these steps, each with its phase."""

    phases: Mapping[str, str]
    step: str = ""


class Started(NamedTuple):
    step: str


class Changed(NamedTuple):
    step: str
    action: str
    resource: str


class Activity(NamedTuple):
    """What a step is doing or waiting for just now."""

    step: str
    text: str


class Transfer(NamedTuple):
    step: str
    name: str
    done: int
    total: int | None


class States(NamedTuple):
    """The state of each thing that a step watches, by name."""

    step: str
    states: Mapping[str, str]


class Checked(NamedTuple):
    step: str
    name: str
    failure: str | None


class Notice(NamedTuple):
    step: str
    text: str


class Finished(NamedTuple):
    """`waited` is the part of `seconds` that the step spent waiting for other programs."""

    step: str
    changed: bool
    start: float
    seconds: float
    waited: float
    needs: tuple[str, ...]
    failed: bool

    @property
    def was_idle(self) -> bool:
        """It has changed nothing, and has not waited long for another program's work either."""
        return not self.changed and self.waited < 10


Event = Planned | Started | Changed | Activity | Transfer | States | Checked | Notice | Finished
Listener = Callable[[Event], None]
