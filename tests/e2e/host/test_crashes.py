"""`up` and `down` of a kind lab are killed in mid-step."""

import pytest

from tests.support.crashing import crash_in, crash_in_down, steps_of

pytestmark = pytest.mark.matrix


@pytest.fixture
def leaves_nothing(lab):
    lab.set(NUM_NODES=1, SKIP_APPLY_BMH="true")
    before = lab.machine.snapshot()

    def check():
        assert lab.machine.snapshot() == before

    return check


@pytest.mark.parametrize("then", ["up", "down"])
def test_a_crash_in_every_step(lab, leaves_nothing, then):
    crash_in(lab, steps_of(lab), leaves_nothing, finish=then == "up")


def test_a_killed_down_is_finished_by_the_next(lab, leaves_nothing):
    crash_in_down(lab, leaves_nothing)
