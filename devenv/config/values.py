"""The types of settings: what each accepts, as people type it, and how to say so."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Le, Predicate
from pydantic import AfterValidator, BeforeValidator

from devenv.config import units

MAX_NODES = 5000
MAX_FILE_BYTES = 10_000_000

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network


@dataclass(frozen=True)
class Allowed:
    """Completes "allowed: ..." in an error, and fills that column of the manual."""

    words: str


@dataclass(frozen=True)
class Spelled:
    """How upstream's scripts spell a boolean that is not `true` or `false`."""

    yes: str
    no: str


class Verbatim:
    """Marks a type in which spaces at either end belong to the value."""


def matching(pattern: str) -> Predicate:
    return Predicate(lambda text: re.fullmatch(pattern, text, re.ASCII) is not None)


def counted_in(table: Mapping[str, int], unit: int) -> BeforeValidator:
    """Lets a number of `unit`s be written in any unit of the table."""
    return BeforeValidator(partial(units.plain, units=table, of=unit))


def words(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text)


def words_or_none(text: str) -> list[str]:
    """The words of a list. Empty text means the default, so one node opts out of a lab-wide list with `none`."""
    return [] if text.lower() == "none" else words(text)


def read_within_limit(path: Path) -> bytes | None:
    """The file's content, or None for a file of more than MAX_FILE_BYTES, which is not read to its end."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    return content if len(content) <= MAX_FILE_BYTES else None


def url_host(address: Address) -> str:
    return f"[{address}]" if address.version == 6 else str(address)


def _mac(text: str) -> str:
    digits = re.sub(r"[:.-]", "", text).lower()
    if not re.fullmatch(r"[0-9a-f][02468ace][0-9a-f]{10}", digits) or not int(digits, 16):
        raise ValueError(text)
    return ":".join(re.findall("..", digits))


def _splits(text: str) -> bool:
    shlex.split(text)  # It raises a ValueError for an open quote.
    return True


def _with_v(version: Any) -> str:
    return "v" + str(version).lower().removeprefix("v")


_one_line = matching(r"[^\x00-\x1f\x7f]*")

Text = Annotated[str, _one_line, Allowed("one line of text")]
ShellWords = Annotated[str, _one_line, Predicate(_splits), Allowed("words, quoted as in a shell")]
Secret = Annotated[str, Verbatim, _one_line, Allowed("one line of text")]
Username = Annotated[str, matching(r"[^:\x00-\x1f\x7f]+"), Allowed("one line of text without ':'")]
Word = Annotated[str, matching(r"\w[\w.+/@-]*"), Allowed("a name without spaces")]
FileName = Annotated[str, matching(r"[^/\x00-\x1f]+"), Allowed("a file name without a folder")]
Url = Annotated[str, matching(r"(?i)(https?|file)://\S+"), Allowed("an http, https or file URL")]
Repository = Annotated[str, matching(r"[^-\x00-\x1f][^\x00-\x1f]*"), Allowed("a git URL or path")]
Image = Annotated[str, matching(r"[\w\[][\w.:/@\[\]-]*"), Allowed("an image name")]
Registry = Annotated[
    str,
    matching(r"(?!.*://)[\w\[][\w.:/\[\]-]*"),
    AfterValidator(lambda name: name.rstrip("/")),
    Allowed("a host, with an optional port and path"),
]
Version = Annotated[str, BeforeValidator(_with_v), matching(r"v\d+\.\d+\.\d+[\w.+-]*"), Allowed("a version, as v1.2.3")]
Label = Annotated[
    str, matching(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"), Allowed("up to 63 lower-case letters, digits and dashes")
]
_LABEL_WORD = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_LABEL_PREFIX = r"(?=[^/]{1,253}/)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/"
Labels = Annotated[
    tuple[Annotated[str, matching(f"({_LABEL_PREFIX})?{_LABEL_WORD}=({_LABEL_WORD})?")], ...],
    BeforeValidator(words_or_none),
    Predicate(lambda pairs: len({pair.partition("=")[0] for pair in pairs}) == len(pairs)),
    Allowed("Kubernetes labels with distinct keys, as rack=a,example.com/role=worker"),
]
Domain = Annotated[str, matching(r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*"), Allowed("a DNS name")]
Interface = Annotated[str, matching(r"\w[\w.-]{0,14}"), Allowed("an interface name of up to 15 characters")]
Mac = Annotated[str, AfterValidator(_mac), Allowed("a unicast MAC address")]

Count = Annotated[int, Ge(0), Allowed("a whole number, 0 or more")]
Positive = Annotated[int, Ge(1), Allowed("a whole number, 1 or more")]
Seconds = Annotated[int, counted_in(units.SECONDS, 1), Ge(0), Allowed("whole seconds, or a time with a unit, as 5m")]
Minutes = Annotated[int, counted_in(units.SECONDS, 60), Ge(0), Allowed("whole minutes, or a time with a unit, as 1h")]
Port = Annotated[int, Ge(1), Le(65535), Allowed("1 to 65535")]
Vlan = Annotated[int, Ge(1), Le(4094), Allowed("1 to 4094")]
Vlans = Annotated[
    tuple[Vlan, ...],
    BeforeValidator(words_or_none),
    AfterValidator(lambda vlans: tuple(sorted(set(vlans)))),
    Allowed("none, or VLAN ids from 1 to 4094, as 100,200"),
]
YesNo = Annotated[bool, Spelled("y", "n")]
GuestPath = Annotated[str, matching(r"/[^\x00-\x1f]*"), Allowed("an absolute path")]
SearchPath = Annotated[Path, BeforeValidator(lambda text: text.split(":")[0]), Allowed("paths; the first is used")]
