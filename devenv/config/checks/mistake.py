from dataclasses import dataclass


@dataclass(frozen=True)
class Mistake:
    names: tuple[str, ...]  # The report shows each with its value and origin.
    problem: str
