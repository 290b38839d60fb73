"""Logs stay bounded, and their readers miss nothing."""

import os
from types import SimpleNamespace

import pytest

from devenv.config import restore
from devenv.engine import Ledger, NotYetError, Step, last_lines, logfiles, only
from devenv.helper import log_rotation
from devenv.labs import factory
from devenv.workflows import logs, running
from devenv.workflows.target import Target

LIMIT = 10_000
NODE = "04264a81-f7b0-41e7-ac5a-29ba2deab040"


@pytest.fixture(autouse=True)
def _small_and_quick(monkeypatch):
    monkeypatch.setattr(logfiles, "LIMIT_BYTES", LIMIT)
    monkeypatch.setattr(logs, "SECONDS_BETWEEN_LOOKS", 0)


def lab_with(source):
    return SimpleNamespace(provider=SimpleNamespace(logs=lambda: {"one": source}))


@pytest.mark.parametrize("batches_per_look", [1, 3])
def test_a_follower_sees_each_line_once_while_the_files_stay_small(tmp_path, batches_per_look):
    log = tmp_path / "one.log"
    with log.open("ab", buffering=0) as writer:
        follower, written = logs.Excerpt({"one": log}, print).follow(None), b""
        seen = next(follower)
        for batch in range(30):
            text = "".join(f"línea {batch} {number}\n" for number in range(250)).encode()
            writer.write(text[:2])  # Half of a character.
            logfiles.rotate(log)
            seen += next(follower) if batch % batches_per_look == 0 else ""
            writer.write(text[2:])
            written += text
    assert seen + next(follower) == written.decode()
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 3 * LIMIT < len(written)


def test_the_end_of_a_log_is_there_just_after_a_rotation(tmp_path):
    (log := tmp_path / "one.log").write_text("line\n" * LIMIT + "the reason\n")
    logfiles.rotate(log)
    assert log.stat().st_size == 0
    assert logs.read(lab_with(log), "one", 2) == "line\nthe reason\n"
    assert last_lines(log).endswith("line\n  the reason")


def test_a_containers_log_is_followed_when_its_start_is_dropped():
    lines = [f"line {number}\n" for number in range(900)]
    windows = iter([(0, 300), (0, 400), (200, 500), (200, 500), (500, 900)])
    follower = logs.Excerpt({"one": lambda stamped: "".join(lines[slice(*next(windows))])}, print).follow(None)
    assert "".join(next(follower) for _ in range(5)) == "".join(lines)


def test_a_pod_that_is_away_for_a_moment_costs_no_line_of_any_log(tmp_path):
    first, second = "2026-03-01T10:00:01.0Z one\n", "2026-03-01T10:00:03.0Z three\n"
    answers = iter([first, None, "", first + second])

    def pod(stamped):
        if (text := next(answers)) is None:
            raise NotYetError("no answer")
        return text

    (log := tmp_path / "file.log").touch()
    follower = logs.Excerpt({"file": log, "pod": pod}, print).follow(None)
    assert next(follower) == "pod  | one\n"
    log.write_text("two\n")
    assert [next(follower) for _ in range(3)] == ["file | two\n", "", "pod  | three\n"]


def test_the_labs_own_logs_are_bounded_and_no_other_file_is_touched(tmp_path):
    places = SimpleNamespace(services=tmp_path / "services", state=tmp_path / "state")
    ours = ["logs/ironic.log", "logs/supervisor.log", "state/node-0.console"]
    archives = [f"logs/agent/{NODE}_node-0_{number}.tar.gz" for number in range(4)]
    users = ["logs/mine.log", "logs/agent/mine.tar.gz", "linked"]
    for age, name in enumerate([*ours, *archives, *users, "services/ironic.json", "services/etcd.json"]):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x" * (LIMIT // 2 if name in archives else LIMIT + 1))
        os.utime(path, (1000 - age, 1000 - age))
    (tmp_path / "logs/etcd.log").symlink_to(tmp_path / "linked")

    log_rotation.bound(places, tmp_path / "logs")

    assert {(tmp_path / name).stat().st_size for name in ours} == {0}
    assert {(tmp_path / name).stat().st_size for name in users} == {LIMIT + 1}
    assert [(tmp_path / name).exists() for name in archives] == [True, True, False, False]


def test_devenvs_own_log_is_bounded(tmp_path):
    lab = factory.assemble(restore({}, {"HOME": str(tmp_path)}), Ledger(tmp_path)).lab
    lab.layout.logs.mkdir(parents=True)
    (log := lab.layout.log("devenv")).write_text("x" * (LIMIT + 1))
    running.run(Target("default"), lab, [Step("idle", "verify", only())])
    assert "idle: nothing to change" in log.read_text()
    assert log.stat().st_size < LIMIT
