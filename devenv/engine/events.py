"""What a run reports. The progress display, JSON and the log are views of this one stream."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Started:
    step: str


@dataclass(frozen=True)
class Changed:
    step: str
    action: str
    resource: str


@dataclass(frozen=True)
class Activity:
    """What a step is doing or waiting for just now."""

    step: str
    text: str


@dataclass(frozen=True)
class Transfer:
    step: str
    name: str
    done: int
    total: int | None


@dataclass(frozen=True)
class States:
    """The state of each thing that a step watches, by name."""

    step: str
    states: Mapping[str, str]


@dataclass(frozen=True)
class Checked:
    step: str
    name: str
    failure: str | None


@dataclass(frozen=True)
class Notice:
    step: str
    text: str


@dataclass(frozen=True)
class Finished:
    """`waited` is the part of `seconds` that the step spent waiting for other programs."""

    step: str
    changed: bool
    start: float
    seconds: float
    waited: float
    needs: tuple[str, ...]
    failed: bool


Event = Started | Changed | Activity | Transfer | States | Checked | Notice | Finished
Listener = Callable[[Event], None]
