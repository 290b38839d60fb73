"""Warnings that say one thing of several subjects become one."""

import re
from collections.abc import Iterable

PLURAL = {"has": "have", "is": "are"}
MOST_NAMED = 12
SHAPE = re.compile(r"([\w.-]+) (has|is) (.*)", re.DOTALL)


def condensed(notices: Iterable[str]) -> list[str]:
    subjects: dict[tuple[str, str], list[str]] = {}
    for notice in dict.fromkeys(notices):
        subject, verb, rest = found.groups() if (found := SHAPE.fullmatch(notice)) else ("", "", notice)
        subjects.setdefault((verb, rest), []).append(subject)
    return [_sentence(names, verb, rest) if verb else rest for (verb, rest), names in subjects.items()]


def _sentence(names: list[str], verb: str, rest: str) -> str:
    if len(names) == 1:
        return f"{names[0]} {verb} {rest}"
    *first, last = names if len(names) <= MOST_NAMED else [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return (
        f"{', '.join(first)} and {last} {PLURAL[verb]} {rest.replace('so is left as it is', 'so are left as they are')}"
    )
