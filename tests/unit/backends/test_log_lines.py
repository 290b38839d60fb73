"""Each format that a lab's programs write gives the right moment, level and message."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from devenv.backends import log_lines
from devenv.backends.log_lines import Clock, parse, parse_stamped

MOMENT = datetime(2026, 12, 31, 23, 59, 58, tzinfo=UTC).timestamp()
NEXT_YEAR = Clock(MOMENT + 600)


@pytest.mark.parametrize(
    ("text", "fraction", "level"),
    [
        ('E1231 23:59:58.250000      76 file.go:263] "the words" err="why"', 0.25, "error"),
        ("2026-12-31 23:59:58.250 36 WARNING ironic.conductor.utils [None req-1 - -] the words", 0.25, "warning"),
        ("2026-12-31 23:59:58,250 the words", 0.25, "info"),
        ("2026-12-31T23:59:58Z\tERROR\tthe words", 0.999, "error"),
        ("2027-01-01T01:59:58.25+02:00 the words", 0.25, "info"),
        ("172.22.0.1 [01/Jan/2027:00:59:58 +0100] the words", 0.999, "info"),
        ("192.168.111.1 - - [31/Dec/2026 23:59:58] \x1b[35mthe words\x1b[0m", 0.999, "info"),
        ("Dec 31 23:59:58 dnsmasq-dhcp[10]: the words", 0.999, "info"),
        ("23:59:58 the words", 0.999, "info"),
        (f'{{"level":"error","ts":{MOMENT + 0.25},"msg":"the words","msg":"a second"}}', 0.25, "error"),
        (f'{{"ts":{MOMENT * 1000 + 250},"msg":"the words","v":0}}', 0.25, "info"),
        ('{"level":"debug","ts":"2026-12-31T23:59:58.25Z","msg":"the words"}', 0.25, "debug"),
    ],
)
def test_a_line_is_understood_after_the_year_has_turned(text, fraction, level):
    line = parse(text, NEXT_YEAR)
    assert (round(line.time - MOMENT, 3), line.level, line.message) == (fraction, level, "the words")


@pytest.mark.parametrize("text", ["", '  File "x.py", line 1', "{broken", '{"ts": null}', "2026-13-45 25:00:00 what"])
def test_a_line_without_a_time_is_none(text):
    assert parse(text, NEXT_YEAR) is None


def test_the_fields_of_a_structured_line():
    text = r'I1231 23:59:58.1 7 a.go:1] "said" host="node-1" err="a \"b\" c=d" n=3 ref={"name":"x y"} list=["a"]'
    assert parse(text, NEXT_YEAR).fields == {
        "host": "node-1",
        "err": 'a "b" c=d',
        "n": 3,
        "ref": {"name": "x y"},
        "list": ["a"],
    }


def test_an_engines_stamp_beats_the_programs_own():
    line = parse_stamped("2026-12-31T23:59:58.250000000Z 2020-01-01 00:00:00.0 1 ERROR a.b [-] the words", NEXT_YEAR)
    assert (line.time, line.level, line.message) == (MOMENT + 0.25, "error", "the words")


@pytest.mark.parametrize("stamp", ["2026-12-31 23:59:58,0", "2027-01-01 08:59:58,0"])
def test_a_log_is_read_in_the_zone_in_which_it_was_written(monkeypatch, stamp):
    monkeypatch.setattr(log_lines, "_zones", lambda: [ZoneInfo("Asia/Tokyo"), UTC])
    text = f"{stamp} the words\n  the end of a traceback\n"
    assert parse(text, Clock.of(text, MOMENT + 5)).time == MOMENT
