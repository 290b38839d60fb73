"""The time, level and message of a line of a log, in each of the formats that a lab's programs write."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

Level = Literal["debug", "info", "warning", "error"]

LEVELS: dict[str, Level] = {"D": "debug", "W": "warning", "E": "error", "F": "error", "C": "error", "P": "error"}
MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"
LINES_TO_TELL_THE_ZONE = 200

_CLOCK = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?"
_DATE, _MONTH = r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)", f"(?P<month>{'|'.join(MONTHS)})"
_ZONE, _LEVEL = r"(?: ?(?P<zone>Z|[+-]\d\d:?\d\d))?", "(?P<level>DEBUG|INFO|WARN(?:ING)?|ERROR|CRIT(?:ICAL)?)"
FORMATS = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<level>[IWEF])(?P<month>\d\d)(?P<day>\d\d) {_CLOCK} +\d+ \S+\] ",  # klog
        rf"{_DATE} {_CLOCK} \d+ {_LEVEL} \S+ (?:\[[^]]*\] )?",  # oslo.log
        rf"\[?{_DATE}[T ]{_CLOCK}{_ZONE}\]?:?(?:\s+{_LEVEL}\b)?\s",  # Python's logging, zap's console, etcd, libvirt
        rf"\S+ (?:\S+ \S+ )?\[(?P<day>\d\d)/{_MONTH}/(?P<year>\d{{4}})[: ]{_CLOCK}{_ZONE}\] ",  # Web servers
        rf"{_MONTH} +(?P<day>\d+) {_CLOCK} (?:dnsmasq\S* )?",  # syslog
        rf"{_CLOCK} ",  # devenv's own, of an earlier release
    )
]
QUOTED = r'"(?:[^"\\]|\\.)*"'
KEY_AND_VALUE = re.compile(rf"([\w.-]+)=({QUOTED}|\{{.*?\}}(?= |$)|\[.*?\](?= |$)|\S*)")
COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Line:
    """`time` is in seconds since the epoch. `fields` are those of a structured log."""

    time: float
    level: Level
    message: str
    fields: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Clock:
    """What a log's stamps leave out: their time zone, and their year or day, which are those of the last write."""

    last_write: float
    zone: tzinfo = UTC

    @classmethod
    def of(cls, text: str, last_write: float) -> "Clock":
        """A program goes by the machine's zone, unless it runs in an image, or has no use for zones."""
        last_lines = text[-200 * LINES_TO_TELL_THE_ZONE :].splitlines()[::-1]

        def error(clock: "Clock") -> float:
            times = (line.time for text in last_lines if (line := parse(text, clock)))
            return abs(next(times, last_write) - last_write)

        return min((cls(last_write, zone) for zone in _zones()), key=error)


@cache
def _zones() -> list[tzinfo]:
    with contextlib.suppress(OSError, ValueError), Path("/etc/localtime").open("rb") as file:
        return [ZoneInfo.from_file(file), UTC]
    return [UTC]


def parse(text: str, clock: Clock) -> Line | None:
    """None for a line that has no time, such as one of a traceback."""
    if text.startswith("{"):
        return _of_json(text, clock)
    for number, pattern in enumerate(FORMATS):
        if found := pattern.match(text):
            try:
                time = _time(found.groupdict(), clock)
            except ValueError:
                return None
            rest, level = COLOURS.sub("", text[found.end() :]).strip(), found.groupdict().get("level") or "I"
            line = Line(time, LEVELS.get(level[0], "info"), rest)
            return _with_fields(line) if number == 0 else line
    return None


def parse_stamped(text: str, clock: Clock) -> Line | None:
    """For a line before which a container engine has put the time."""
    if (outer := parse(text, clock)) is None:
        return None
    inner = parse(text.partition(" ")[2], clock)
    return replace(inner, time=outer.time) if inner else outer


def _time(parts: Mapping[str, str | None], clock: Clock) -> float:
    """A stamp of whole seconds stands for the end of its second, so that no line comes before its cause."""
    month, zone = parts.get("month"), parts.get("zone")
    latest = datetime.fromtimestamp(clock.last_write, clock.zone) + timedelta(days=1 if month else 0, seconds=1)
    numbers = {name: int(text) for name in ("year", "day", "hour", "minute", "second") if (text := parts.get(name))}
    if month:
        numbers["month"] = MONTHS.index(month) + 1 if month in MONTHS else int(month)
    moment = latest.replace(microsecond=0, **numbers)  # type: ignore[arg-type]
    if zone:
        moment = moment.replace(tzinfo=datetime.strptime(zone, "%z").tzinfo)
    if moment > latest and "year" not in numbers:
        moment = moment.replace(year=moment.year - 1) if month else moment - timedelta(days=1)
    return moment.timestamp() + float(f"0.{parts.get('fraction') or 999}")


def _of_json(text: str, clock: Clock) -> Line | None:
    try:
        fields: dict[str, object] = json.loads(text, object_pairs_hook=_first_wins)
    except ValueError:
        return None
    stamp, message, level = fields.pop("ts", None), str(fields.pop("msg", "")), str(fields.pop("level", "info"))
    if isinstance(stamp, str):
        stamp = line.time if (line := parse(f"{stamp} ", clock)) else None
    if not isinstance(stamp, int | float):
        return None
    seconds = stamp / 1000 if stamp > 1e11 else stamp  # Kubernetes' JSON format counts milliseconds.
    return Line(seconds, "error" if "err" in fields else LEVELS.get(level[:1].upper(), "info"), message, fields)


def _first_wins(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """BMO has lines with two `msg`, of which the second is an error's text."""
    result: dict[str, object] = {}
    for key, value in pairs:
        result.setdefault("message" if key == "msg" and key in result else key, value)
    return result


def _with_fields(line: Line) -> Line:
    if not (message := re.match(QUOTED, line.message)):
        return line
    fields = {key: _unquoted(value) for key, value in KEY_AND_VALUE.findall(line.message, message.end())}
    return replace(line, message=str(_unquoted(message[0])), fields=fields)


def _unquoted(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text
