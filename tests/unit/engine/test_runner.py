import signal
import threading
from types import SimpleNamespace

import pytest

from devenv.engine import events, graph, runner, scope
from devenv.engine.steps import Change, Record, Step, Together, Wait
from devenv.engine.waiting import NotYetError, last_lines, wait_for
from devenv.errors import DevenvError, InterruptError


def step(name, *items, needs=(), after=(), timeout=30):
    return Step(name, "configure", lambda: iter(items), needs, timeout, after)


def change(action):
    return Change("create", "thing", action)


def run(*steps):
    heard = []
    return runner.run(steps, heard.append), heard


def test_independent_steps_run_at_once_and_dependents_after_them():
    meeting, order = threading.Barrier(2, timeout=30), []
    run(
        step("last", change(lambda: order.append("last")), needs=("one",), after=("two", "not in this lab")),
        step("one", change(meeting.wait), change(lambda: order.append("first"))),
        step("two", change(meeting.wait), change(lambda: order.append("first"))),
    )
    assert order == ["first", "first", "last"]


@pytest.mark.parametrize("perform", [lambda steps: run(*steps), lambda steps: list(runner.plan(steps))])
@pytest.mark.parametrize(
    ("other", "complaint"),
    [(step("two", needs=("three",)), "two needs three"), (step("one"), "more than one step named one")],
)
def test_a_wrongly_wired_graph_is_refused_before_any_step_runs(perform, other, complaint):
    with pytest.raises(graph.WiringError, match=complaint):
        perform([Step("one", "configure", pytest.fail), other])


def test_a_part_of_a_graph_keeps_its_order_and_takes_the_rest_as_done():
    whole = [step("one"), step("two", needs=("one",)), step("three", needs=("two", "one"))]
    assert graph.predecessors(graph.part_of(whole, lambda s: s.name != "one")) == {"two": (), "three": ("two",)}


def test_a_cancelled_step_still_records_what_it_did_and_begins_no_wait():
    began, done = threading.Event(), []

    def outlast_the_failure():
        began.set()
        assert scope.CURRENT.get().cancelled.wait(30)

    def fail():
        assert began.wait(30)
        raise DevenvError("broken")

    slow = step("slow", change(outlast_the_failure), Record(done.append, "record"), Wait(done.append, "wait"))
    with pytest.raises(DevenvError, match="broken"):
        run(slow, step("fails", change(fail)))
    assert done == ["record"]


def test_changes_made_together_run_at_once_and_report_under_their_step():
    meeting = threading.Barrier(3, timeout=30)
    _, heard = run(step("many", Together([change(meeting.wait)] * 3)))
    assert [event.step for event in heard if isinstance(event, events.Changed)] == ["many"] * 3


def test_only_a_change_counts_as_one():
    finished, _ = run(step("looks", Wait(dict), Record(dict), Together([])), step("acts", change(dict)))
    assert {result.step: result.changed for result in finished} == {"looks": False, "acts": True}


def test_only_waits_count_as_waiting():
    def pause():
        scope.checkpoint(0.05)
        return True

    finished, _ = run(step("works", change(pause)), step("waits", Wait(lambda: wait_for("it", pause, timeout=30))))
    assert {result.step: result.waited >= 0.05 for result in finished} == {"works": False, "waits": True}


def test_a_plan_lists_the_changes_in_order_and_does_nothing():
    steps = [
        step("second", Together([Change("remove", "b", pytest.fail)]), needs=("first",)),
        step("first", Change("create", "a", pytest.fail), Wait(pytest.fail), Record(pytest.fail)),
    ]
    assert [(one.name, change.resource) for one, change in runner.plan(steps)] == [("first", "a"), ("second", "b")]


def test_a_failure_names_its_step_stops_the_waiting_and_starts_no_more():
    def fail():
        raise DevenvError("broken")

    with pytest.raises(DevenvError, match="broken") as failure:
        run(
            step("waits", Wait(lambda: wait_for("ever", lambda: False, timeout=3600)), timeout=3600),
            step("fails", change(fail)),
            step("later", change(pytest.fail), needs=("fails",)),
        )
    assert failure.value.step == "fails"


def test_a_step_ends_at_its_deadline():
    with pytest.raises(DevenvError, match="past its deadline"):
        run(step("slow", Wait(lambda: wait_for("ever", lambda: False, timeout=3600)), timeout=0.05))


def test_a_system_error_is_explained(tmp_path):
    with pytest.raises(DevenvError, match=r"reads: .*No such file"):
        run(step("reads", change((tmp_path / "missing").read_text)))


def test_a_wait_that_times_out_gives_the_last_reason():
    def probe():
        raise NotYetError("connection refused")

    with pytest.raises(DevenvError, match=r"waited \d+ s for the server: connection refused"):
        wait_for("the server", probe, timeout=0)


def test_a_wait_that_backs_off_asks_ever_more_seldom(monkeypatch):
    pauses = []
    monkeypatch.setattr(scope, "checkpoint", pauses.append)
    monkeypatch.setattr("devenv.engine.waiting.time", SimpleNamespace(monotonic=lambda: sum(pauses), thread_time=int))
    wait_for("the server", lambda: sum(pauses) > 120, timeout=900, backs_off_to=5)
    assert (pauses[0], pauses[-1], pauses) == (0.1, 5, sorted(pauses))
    assert len(pauses) < 100


def test_a_costly_probe_is_asked_more_seldom(monkeypatch):
    pauses, asked = [], []
    monkeypatch.setattr(scope, "checkpoint", pauses.append)
    clocks = SimpleNamespace(monotonic=lambda: sum(pauses), thread_time=lambda: len(asked) / 4)
    monkeypatch.setattr("devenv.engine.waiting.time", clocks)
    wait_for("the server", lambda: asked.append(1) or sum(pauses) > 120, timeout=900)
    assert (pauses[0], pauses[-1]) == (0.1, 2.5)


def test_a_wait_ends_with_its_process_and_quotes_the_log(tmp_path):
    log = tmp_path / "server.log"
    log.write_text("".join(f"line {number}\n" for number in range(100)))
    with pytest.raises(DevenvError, match="its process ended") as failure:
        wait_for("the server", lambda: None, timeout=3600, alive=lambda: False, evidence=lambda: last_lines(log))
    assert failure.value.message.endswith("line 99")
    assert "line 50" not in failure.value.message


def test_parallel_work_keeps_its_order():
    assert scope.in_parallel(str, range(50), limit=7) == [str(number) for number in range(50)]


def test_ctrl_c_stops_the_steps_and_leaves_the_callers_handler_in_place():
    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(InterruptError):
            run(step("waits", change(interrupt), Wait(lambda: wait_for("ever", lambda: False, timeout=3600))))
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
