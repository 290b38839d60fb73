"""devenv's own releases, installed from the project's history, and ways to ask any version for its interface."""

import copy
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import crashing
from tests.support.labs import CHECKOUT

# The code under test must take over the labs of each of these commits, and keep their interface.
RELEASES = [
    "9fcde1f",
]

SIMULATOR_INTERFACE = """
import inspect, json
from devenv.fake.control import FaultKind, SimulatorControl

def calls(name, function):
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        yield f"{name}({one.name})"
        if one.kind is not one.KEYWORD_ONLY:
            yield f"{name}({one.name}) in place {place}"
        if one.default is not one.empty:
            yield f"{name}({one.name}) is optional"

methods = {name: method for name, method in inspect.getmembers(SimulatorControl, callable) if name[0] != "_"}
methods["SimulatorControl"] = SimulatorControl
signatures = [line for name, method in methods.items() for line in calls(name, method)]
print(json.dumps([*methods, *signatures, *FaultKind]))
"""


@dataclass(frozen=True)
class Release:
    checkout: Path

    @property
    def program(self):
        return self.checkout / ".venv/bin/devenv"

    @property
    def python(self):
        return self.program.with_name("python")

    def at(self, lab):
        """The same lab, with this release's `devenv` command."""
        released = copy.copy(lab)
        released.program = [self.program]
        return released


def install(commit, folder):
    """With the release's own installer, which follows its own lock file."""
    archive, checkout = folder / "release.tar", folder / "devenv"
    failed = subprocess.run(["git", "archive", f"--output={archive}", commit], cwd=CHECKOUT).returncode
    assert not failed, f"this clone lacks the release {commit}; if it is shallow, run `git fetch --unshallow`"
    checkout.mkdir()
    subprocess.run(["tar", "--extract", "--no-same-owner", f"--file={archive}"], cwd=checkout, check=True)
    subprocess.run([checkout / "devenv-cli", "--setup"], cwd=checkout, check=True)
    return Release(checkout)


def commands_and_flags(lab, *command):
    """Lines such as `up`, `up --until`, `up --until VALUE` and `up --until launch`, from the help pages."""
    page = lab.run(*command, "--help").stdout

    sections = dict(re.findall(r"^(\w[\w ]+):\n((?:  .*\n)+)", page, re.MULTILINE))
    options = sections.pop("Options")  # Every other section lists commands.

    def terms(listing):
        return re.findall(r"^  (\S.*?)(?:  |$)", listing, re.MULTILINE)

    found = {" ".join(command)}
    for term in terms(options):
        words = re.findall(r"[^\s,/]+", term)
        values = [word for word in words if not word.startswith("-")]
        choices = [choice for word in values if "|" in word for choice in word.strip("[]").split("|")]
        for flag in set(words) - set(values):
            endings = ["", "VALUE" if values else "alone", *choices]
            found |= {" ".join([*command, flag, ending]).strip() for ending in endings}
    for name in terms("".join(sections.values())):
        found |= commands_and_flags(lab, *command, name)
    return found


def settings_among(lab, names):
    """The names that devenv reads. No setting can hold bytes that are not UTF-8, and all mistakes are listed."""
    file = lab.folder / "unreadable.sh"
    file.write_text("".join(f"export {name}=$'\\xff'\n" for name in sorted(names)))
    mistakes = lab.run("env", "--config", file, status=2).stderr
    return names & set(re.findall(r"^\s+(\w+)", mistakes, re.MULTILINE))


def fields(value, path=""):
    """The path of each field in a JSON document, and the path again with the field's type, unless that is null."""
    kind = "number" if type(value) in (int, float) else type(value).__name__
    found = {path} if value is None else {path, f"{path}: {kind}"}
    if isinstance(value, dict):
        return found.union(*(fields(item, f"{path}.{name}") for name, item in value.items()))
    if isinstance(value, list) and not path.endswith(".warnings"):  # Either version may have nothing to warn of.
        return found.union(*(fields(item, f"{path}[]") for item in value))
    return found


def planned_steps(lab):
    """Without `packages`, since the machine may have all that one version needs and not all that another does."""
    return set(crashing.planned_steps(lab)) - {"packages"}


def step_names(report):
    return {step["name"] for step in report["steps"]}


def simulator_interface(python=sys.executable):
    return set(json.loads(subprocess.check_output([python, "-I", "-c", SIMULATOR_INTERFACE])))
