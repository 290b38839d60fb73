"""What people see: the help, the guesses, the warnings, and the status on a small screen."""

import io
import re

import click
import pytest
from rich.console import Console

from devenv.cli import groups, subjects
from devenv.cli.main import main
from devenv.cli.notices import condensed
from devenv.cli.options import Duration
from devenv.cli.status_view import StatusView
from tests.support.labs import CHECKOUT, Lab


@pytest.mark.parametrize("group", [main, *(one for one in main.commands.values() if isinstance(one, click.Group))])
def test_the_help_has_every_command_once_with_its_whole_summary(group):
    text = group.get_help(click.Context(group, terminal_width=78))
    assert sorted(re.findall(r"^  ([a-z0-9]+)  ", text, re.MULTILINE)) == sorted(group.commands)
    assert [one.name for one in group.commands.values() if groups.summary(one) not in " ".join(text.split())] == []


@pytest.mark.parametrize(
    ("typed", "guess"),
    [("stauts", "'status'"), ("destroy", "'down'"), ("save", "'snapshot save'"), ("fault ad", "'add'"), ("xyzzy", "")],
)
def test_a_mistyped_command_gets_a_guess(tmp_path, typed, guess):
    errors = Lab(tmp_path).run(*typed.split(), status=2).stderr
    assert errors.partition("Did you mean ")[2].strip().removesuffix("?") == guess


def test_warnings_that_differ_in_their_subject_become_one(tmp_path):
    notices = ["A has no effect: why", "something else", "B has no effect: why", "C has no effect: why not"]
    assert condensed(notices) == ["A and B have no effect: why", "something else", "C has no effect: why not"]
    errors = Lab(tmp_path, CAPM3_ARGS="--v=4", IPAM_ARGS="--v=4").run("plan").stderr
    assert "! CAPM3_ARGS and IPAM_ARGS have no effect: the lab runs no controllers\n" in errors


@pytest.mark.parametrize(("text", "seconds"), [("30", 30), ("5m", 300), ("1h30m", 5400)])
def test_durations(text, seconds):
    assert Duration().convert(text, None, None) == seconds


@pytest.mark.parametrize("text", ["", "0", "-5", "5 m", "1.5s", "m", "5d", "1234567"])
def test_what_is_no_duration(text):
    with pytest.raises(click.BadParameter):
        Duration().convert(text, None, None)


def busy_lab(count):
    nodes = [
        {"name": f"node-{n}", "state": "available", "power": "on", "mac": "52:54:00:00:00:01", "bmc": "redfish://there"}
        | {"namespace": "metal3", "consumer": None, "error": None}
        for n in range(count)
    ]
    nodes[-1] |= {"state": "provisioning error", "error": f"[bold]it began {'and went on ' * 40}with the cause"}
    machine = {"role": "worker", "phase": "Running", "ready": True, "version": "v1.34.3", "node": "node-0"}
    machines = [machine | {"name": f"one-{n}"} for n in range(count)]
    machines[-1] |= {"ready": False}
    return {
        "lab": "busy",
        "cluster": "embedded",
        "ready": False,
        "problems": ["a\n" * 30],
        "warnings": [],
        "endpoints": {"ironic": "https://127.0.0.1:1"},
        "services": [{"name": "ironic", "running": True}],
        "controllers": [{"name": "bmo", "running": True, "version": "abcdef123456", "source": "somewhere"}],
        "nodes": nodes,
        "clusters": [{"name": "one", "namespace": "a", "phase": "Provisioned", "version": "", "machines": machines}],
    }


def shown(view):
    console = Console(file=io.StringIO(), width=80, height=24)
    console.print(view)
    return console.file.getvalue()


@pytest.mark.parametrize("count", [3, 30, 1000])
def test_a_watched_status_fits_and_keeps_what_is_wrong(count):
    text = shown(StatusView(busy_lab(count), fits=True))
    assert len(text.splitlines()) <= 24
    assert re.search(rf"node-{count - 1} +provisioning error +on", text)
    assert re.search(rf"one-{count - 1} +Running, not ready", text)
    assert re.search(r"\[bold\]it began .* with the cause", " ".join(text.split()))


def test_what_never_changes_is_left_to_wide():
    details = "52:54:00:00:00:01", "redfish://there", "https://127.0.0.1:1", "abcdef123456"
    assert [detail for detail in details if detail in shown(StatusView(busy_lab(3)))] == []
    assert [detail for detail in details if detail not in shown(StatusView(busy_lab(3), wide=True))] == []


def test_the_readmes_picture_shows_todays_lines():
    """`python -m benchmarks.picture` draws it anew."""
    text = re.sub("<[^>]*>", "", (CHECKOUT / "docs/up.svg").read_text()).replace("&#160;", " ")
    assert {"Ironic", "Hosts"} <= set(re.findall(r"✓ (.*?)  ", text)) <= {subjects.DOWNLOADS, *subjects.STEPS_OF}
    (heading,) = (line for line in shown(StatusView(busy_lab(1))).splitlines() if line.startswith("NODE"))
    assert " ".join(heading.split()) in " ".join(text.split())
