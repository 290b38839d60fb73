"""A JSON object of NODES_FILE that knows which of its keys have had an effect."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

UNKNOWN = "devenv does not know that key"


class Keys:
    """A null is the same as an absent key."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        self.values = {key: value for key, value in pairs if value is not None}
        self._repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
        self._why_idle = dict.fromkeys(self.values, UNKNOWN)

    def __bool__(self) -> bool:
        return bool(self.values)

    def __repr__(self) -> str:
        return "{...}"  # It may hold a password.

    def take(self, *spellings: str) -> Any:
        """The value of the last of these spellings in the object."""
        present = [key for key in self.values if key in spellings]
        for key in present:
            agrees = self.values[key] == self.values[present[-1]]
            self._why_idle[key] = "" if agrees else f"{present[-1]} is set too"
        return self.values[present[-1]] if present else None

    def take_all(self) -> dict[str, Any]:
        return {key: self.take(key) for key in self.values}

    def ignore(self, *spellings: str, because: str) -> None:
        self._why_idle |= {key: because for key in spellings if key in self.values}

    def idle(self, prefix: str = "") -> Iterator[tuple[str, str]]:
        """The path of each key that had no effect, here or in an object below, and the reason."""
        yield from ((f"the first {prefix}{key}", "the key comes again") for key in self._repeated)
        for key, value in self.values.items():
            if reason := self._why_idle[key]:
                yield prefix + key, reason
            elif isinstance(value, Keys):
                yield from value.idle(f"{prefix}{key}.")
            elif isinstance(value, list):
                for index, item in enumerate(value):
                    yield from item.idle(f"{prefix}{key}[{index}].") if isinstance(item, Keys) else ()


def as_object(value: object, what: str) -> Keys:
    if not isinstance(value, Keys):
        raise ValueError(f"{what} must be an object")
    return value


def as_text(value: object, key: str, *, verbatim: bool = False) -> str:
    if type(value) not in (str, int) or not str(value).strip() or not str(value).isprintable():
        raise ValueError(f"{key} must be one line of text")
    return str(value) if verbatim else str(value).strip()


def as_truth(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "y", "1", "false", "no", "n", "0"):
        raise ValueError(f"{value!r} is neither true nor false")
    return word in ("true", "yes", "y", "1")
