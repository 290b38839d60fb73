"""A finished run, as data."""

from collections.abc import Sequence

from devenv.documents import StepTiming
from devenv.engine.events import Finished


def critical_path(steps: Sequence[Finished]) -> list[str]:
    """The chain of steps with the most waiting for other programs. No run can be shorter than those waits."""
    longest: dict[str, tuple[float, list[str]]] = {}
    for step in sorted(steps, key=lambda step: step.start):
        seconds, chain = max((longest[need] for need in step.needs), default=(0.0, []))
        longest[step.step] = seconds + step.waited, [*chain, step.step]
    return max(longest.values(), default=(0.0, []))[1]


def describe(steps: Sequence[Finished]) -> list[StepTiming]:
    critical = critical_path(steps)
    return [
        {
            "name": step.step,
            "changed": step.changed,
            "start": round(step.start, 3),
            "seconds": round(step.seconds, 3),
            "waited": round(step.waited, 3),
            "critical": step.step in critical,
        }
        for step in sorted(steps, key=lambda step: step.start)
    ]
