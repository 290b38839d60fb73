"""`up` and `down` are killed in mid-step."""

import signal

import pytest

from tests.support.crashing import SIGNALS, crash_in, crash_in_down, planned_steps, steps_of
from tests.support.labs import Lab, warm_cache


@pytest.fixture
def lab(tmp_path):
    warm_cache()
    with Lab(tmp_path, "crash", NUM_NODES=1, SKIP_APPLY_BMH="true") as lab:
        yield lab


def test_a_few_crashes(lab):
    crash_in(lab, ["vms"], lab.assert_no_sandbox, finish=True)
    crash_in(lab, ["namespaces"], lab.assert_no_sandbox, finish=False)


def test_a_killed_down_is_finished_by_the_next(lab):
    crash_in_down(lab, lab.assert_no_sandbox)


@pytest.mark.matrix
@pytest.mark.parametrize("then", ["up", "down"])
def test_a_crash_in_every_step(lab, then):
    crash_in(lab, steps_of(lab), lab.assert_no_sandbox, finish=then == "up")


@pytest.mark.matrix
def test_a_crash_in_every_step_that_fills_the_cache(lab, tmp_path):
    later = steps_of(lab)
    lab.environment["DEVENV_CACHE_DIR"] = str(tmp_path / "cache")
    steps = [step for step in planned_steps(lab) if step not in later]
    assert {"tools", "ironic-environment", "agent"} <= set(steps)
    for count, step in enumerate(steps):
        lab.kill_during("up", f" {step}: creating", SIGNALS[count % len(SIGNALS)])
    assert lab.up()["ready"]


@pytest.mark.matrix
def test_a_crash_while_a_node_is_inspected(lab):
    lab.set(SKIP_APPLY_BMH=None)
    lab.kill_during("up", "node-0 inspect wait", signal.SIGKILL)
    lab.inside("virsh", "destroy", "node_0")  # As a reboot would.
    assert lab.up()["ready"]
