"""The order of steps. A graph that is wired wrongly is a bug, and is refused before any step runs."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from devenv.engine.steps import Step


class WiringError(ValueError):
    pass


def predecessors(steps: Sequence[Step]) -> dict[str, tuple[str, ...]]:
    """For each step's name, the names of the steps that must finish before it starts."""
    names = Counter(step.name for step in steps)
    if twice := [name for name, count in names.items() if count > 1]:
        raise WiringError(f"there is more than one step named {', '.join(twice)}")
    for step in steps:
        if unknown := [need for need in step.needs if need not in names]:
            raise WiringError(f"the step {step.name} needs {', '.join(unknown)}, which this lab does not have")
    return {step.name: (*step.needs, *(name for name in step.after if name in names)) for step in steps}


def part_of(steps: Sequence[Step], wanted: Callable[[Step], bool]) -> list[Step]:
    """Some steps of a whole graph, for a command that takes the others as done."""
    before = predecessors(steps)
    return [replace(step, needs=(), after=before[step.name]) for step in steps if wanted(step)]


def leading_to(steps: Sequence[Step], names: Sequence[str]) -> list[Step]:
    """The steps of these names, and all that they wait for."""
    before, wanted = predecessors(steps), list(names)
    for name in wanted:
        wanted += [other for other in before[name] if other not in wanted]
    return [step for step in steps if step.name in wanted]
