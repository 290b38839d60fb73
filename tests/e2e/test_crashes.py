"""`up` and `down` are killed in mid-step."""

import signal
from functools import partial
from pathlib import Path

import pytest

from tests.crashing import crash_in, crash_in_down, steps_of
from tests.labs import Lab, warm_cache


@pytest.fixture
def lab(tmp_path):
    warm_cache()
    with Lab(tmp_path, "crash", NUM_NODES=1, SKIP_APPLY_BMH="true") as lab:
        yield lab


def leaves_nothing(lab):
    assert not lab.working_dir.exists()
    assert [path for top in ("/run", "/var/lib") for path in Path(top).glob(f"devenv/{lab.name}-*")] == []


def test_a_few_crashes(lab):
    crash_in(lab, ["vms"], partial(leaves_nothing, lab), finish=True)
    crash_in(lab, ["namespaces"], partial(leaves_nothing, lab), finish=False)


def test_a_killed_down_is_finished_by_the_next(lab):
    crash_in_down(lab, partial(leaves_nothing, lab))


@pytest.mark.matrix
@pytest.mark.parametrize("then", ["up", "down"])
def test_a_crash_in_every_step(lab, then):
    crash_in(lab, steps_of(lab), partial(leaves_nothing, lab), finish=then == "up")


@pytest.mark.matrix
def test_a_crash_while_a_node_is_inspected(lab):
    lab.set(SKIP_APPLY_BMH=None)
    lab.kill_during("up", "node-0 inspect wait", signal.SIGKILL)
    lab.inside("virsh", "destroy", "node_0")  # As a reboot would.
    assert lab.up()["ready"]
