"""How an area declares its settings. Parsing, notices, `devenv env` and docs/settings.md all follow from that."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field

from devenv.config.features import ANY_LAB, Draft, Feature

T = TypeVar("T")

TRAINS = "the train's"  # The default of a setting that follows the release train.


class Area(BaseModel):
    """A group of settings. Its docstring is its heading in the manual."""

    # Values are validated one by one as they are read, so no command pays for the schema of the whole model.
    model_config = ConfigDict(frozen=True, defer_build=True, arbitrary_types_allowed=True)


@dataclass(frozen=True)
class Declaration:
    meaning: str
    feature: Feature | None = None
    default: Any = None
    derive: Callable[[Draft], Any] | None = None
    default_in_words: str = ""
    is_switch: bool = False
    is_computed: bool = False
    fixed_in: Feature | None = None  # In these labs, only `down` lets the value change.


def setting(default: Any, meaning: str, feature: Feature | None = None, *, unset: str = "") -> Any:
    """A setting with a fixed default, which matters only with `feature`. `unset` says what None stands for."""
    return _field(Declaration(meaning, feature, default, default_in_words=unset))


def switch(default: Any, meaning: str, feature: Feature) -> Any:
    """A setting that asks for `feature` when it leaves its default, and is refused if the lab cannot have that."""
    return _field(Declaration(meaning, feature, default, is_switch=True))


def derived(in_words: str, derive: Callable[[Draft], T], meaning: str, feature: Feature | None = None) -> T:
    """A setting whose default follows from others, in any area and any order."""
    return cast(T, _field(Declaration(meaning, feature, derive=derive, default_in_words=in_words)))


def derived_text(template: str, meaning: str, feature: Feature | None = None) -> str:
    """A setting whose default is `template`, in which each $NAME stands for another setting."""

    def expand(s: Draft) -> str:
        return re.sub(r"\$(\w+)", lambda name: str(getattr(s, name[1].lower())), template)

    return derived(template, expand, meaning, feature)


def derived_path(template: str, meaning: str, feature: Feature | None = None) -> Path:
    """A setting whose default is a path below `~` or below another setting, such as `$WORKING_DIR/certs`."""
    base, _, below = template.partition("/")
    folder = "home" if base == "~" else base.removeprefix("$").lower()
    return derived(template, lambda s: Path(getattr(s, folder), below), meaning, feature)


def computed(in_words: str, derive: Callable[[Draft], T], feature: Feature | None = None) -> T:
    """A value that always follows from others."""
    return cast(T, _field(Declaration("", feature, derive=derive, default_in_words=in_words, is_computed=True)))


def fixed_while_up(field: T, labs: Feature = ANY_LAB) -> T:
    """Mark a declared setting as one that cannot change while one of `labs` is up."""
    return cast(T, _field(replace(cast(Any, field).metadata[-1], fixed_in=labs)))


def _field(declaration: Declaration) -> Any:
    field: Any = Field()
    field.metadata.append(declaration)
    return field
