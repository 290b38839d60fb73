"""`up` and `down` are killed in mid-step. The steps come from the plan, so that a new one is covered by itself."""

import signal
from pathlib import Path

import pytest

from tests.labs import Lab, warm_cache

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)


def kill_during(lab, command, text, number):
    """Signal the command as soon as it has printed `text`."""
    with lab.start(command) as process:
        assert any(text in line for line in process.stderr), f"{command} never said {text!r}"
        process.send_signal(number)
        process.communicate(timeout=300)
    assert process.returncode in (0, -signal.SIGKILL if number == signal.SIGKILL else 130)


def leaves_nothing(lab):
    lab.run("down", "--purge")
    assert not lab.working_dir.exists()
    assert [path for top in ("/run", "/var/lib") for path in Path(top).glob(f"devenv/{lab.name}-*")] == []


def crash_in(lab, steps):
    """Each step is hit once. After every other crash `up` must finish the lab; after the rest `down` must clear it."""
    for count, step in enumerate(steps):
        kill_during(lab, "up", f" {step}: creating", SIGNALS[count % len(SIGNALS)])
        if count % 2 == 0:
            assert lab.up()["ready"], step
        leaves_nothing(lab)


def steps_of(lab):
    warm_cache()
    return list(dict.fromkeys(change["step"] for change in lab.json("plan")["changes"]))


def test_a_few_crashes(tmp_path):
    with Lab(tmp_path, "crash", NUM_NODES=1, SKIP_APPLY_BMH="true") as lab:
        crash_in(lab, ["vms", "namespaces"])


def test_a_killed_down_is_finished_by_the_next(tmp_path):
    with Lab(tmp_path, "crash", NUM_NODES=1) as lab:
        lab.run("configure")
        kill_during(lab, "down", "removing sandbox", signal.SIGKILL)
        leaves_nothing(lab)


@pytest.mark.matrix
@pytest.mark.parametrize("order", [list, lambda steps: [steps[0], *steps]], ids=["even", "odd"])
def test_a_crash_in_every_step(tmp_path, order):
    with Lab(tmp_path, "crash", NUM_NODES=1, SKIP_APPLY_BMH="true") as lab:
        crash_in(lab, order(steps_of(lab)))


@pytest.mark.matrix
def test_a_crash_while_a_node_is_inspected(tmp_path):
    with Lab(tmp_path, "crash", NUM_NODES=1) as lab:
        kill_during(lab, "up", "node-0 inspect wait", signal.SIGKILL)
        lab.inside("virsh", "destroy", "node_0")  # As a reboot would.
        assert lab.up()["ready"]
