"""Ctrl-C and SIGTERM. Each signal is sent from inside the command, at a chosen place."""

import json
import subprocess
import sys

import pytest

from tests.support.labs import CHECKOUT, Lab, inherited_environment

CTRL_C = "signal.raise_signal(signal.SIGINT)"


def run_instead_of(lab, workflow, code, *arguments, status=130):
    """What the command says when `code` takes the place of a function in devenv.workflows."""
    module = f"devenv.workflows.{workflow.partition('.')[0]}"
    body = f"def replacement(*_, **__):\n{code}"
    patch = f"import signal, {module}; exec({body!r}); devenv.workflows.{workflow} = replacement"
    return lab.run_with(patch, *arguments, status=status).stderr.splitlines()


def test_the_status_is_130_wherever_the_signal_lands(tmp_path):
    argv = [sys.executable, "-m", "tests.support.interrupting", tmp_path]
    outcomes = json.loads(subprocess.check_output(argv, cwd=CHECKOUT, env=inherited_environment()))
    files = {place.partition(":")[0].rpartition("/")[2] for place in outcomes}
    assert {"main.py", "core.py", "down.py", "runner.py", "threading.py"} <= files
    assert {place: one for place, one in outcomes.items() if one["status"] != 130 or "bug" in one["said"]} == {}


@pytest.mark.parametrize(
    "code",
    [
        f" try: {CTRL_C}\n finally: raise OSError('the tidying up failed')",
        f" class Finalized:\n  def __del__(self): {CTRL_C}\n Finalized()\n import time; time.sleep(3600)",
        f" class Finalized:\n  def __del__(self): {CTRL_C}\n Finalized()",
    ],
    ids=["another error follows", "in a finalizer", "in a finalizer at the end"],
)
def test_an_interrupt_is_not_lost_on_its_way(tmp_path, code):
    assert run_instead_of(Lab(tmp_path), "down.down", code, "down")[0] == "error: interrupted"


@pytest.mark.parametrize(
    ("command", "workflow", "advice"),
    [
        ("status", "status.status", []),
        ("logs", "load.existing", []),
        ("plan", "plan.plan", []),
        ("up", "up.up", ["Run the same command to finish the lab, or `devenv down --lab test` to remove it."]),
        ("launch", "up.up", ["Run the same command to finish the lab, or `devenv down --lab test` to remove it."]),
        ("down", "down.down", ["Some of the lab may be left. Run the same command to remove it."]),
        ("provision host node-0", "provision.provision_host", ["Run the same command to finish what it began."]),
        ("fetch", "fetch.fetch", ["Run the same command to finish what it began."]),
    ],
)
def test_the_advice_fits_the_command(tmp_path, command, workflow, advice):
    assert run_instead_of(Lab(tmp_path), workflow, f" {CTRL_C}", *command.split()) == ["error: interrupted", *advice]
