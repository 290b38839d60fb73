"""The edit loop, on one lab whose BMO is built from a checkout of the widget controller."""

import contextlib
import hashlib
import json
import signal
import subprocess
from pathlib import Path

import pytest

from devenv.engine.ledger import locked
from tests.support import widgets
from tests.support.labs import changed_steps, eventually
from tests.support.widgets import GREETING, controller_of, edit


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    source = widgets.checkout(folder / "widget")
    (folder / ".config/cluster-api").mkdir(parents=True)
    (folder / ".config/cluster-api/clusterctl.yaml").write_text("EXP_SHINY: true\nWIDGET_MOOD: sad\nproviders: []\n")
    settings = {"DEVENV_CONTROLLERS": "bmo", "BMO_RUN_LOCAL": "true", "BMOPATH": source}
    with widgets.small_lab(folder, DEVENV_CACHE_DIR=widgets.private_cache(folder / "cache"), **settings) as lab:
        lab.source = source
        lab.environment |= {"WIDGET_MOOD": "merry", "PRIVATE_MATTER": "secret"}
        assert lab.up()["ready"]
        yield lab


@pytest.fixture
def undo_edits(lab):
    """Afterwards the lab runs the checkout's last commit again."""
    yield
    widgets.git(lab.source, "checkout", "--", ".")
    lab.run("reload", "bmo")


def greet(lab, greeting):
    text = (widgets.WIDGET / "main.go").read_text()
    (lab.source / "main.go").write_text(text.replace(GREETING, greeting))


def log(lab):
    return lab.run("logs", "bmo").stdout


def test_its_webhooks_work_and_it_acts_as_its_own_account(lab):
    widgets.assert_webhooks_work(lab, "first")
    assert eventually(lambda: lab.objects("widget", "first").get("status", {}).get("greeting"))
    assert "listing Secrets: 403" in log(lab)


def test_it_gets_its_flags_and_a_clean_environment(lab):
    text = log(lab)
    assert "--feature-gates=Shiny=true,Round=true" in text
    assert "MOOD=merry" in text
    assert "leader-elect" not in text
    assert "PRIVATE_MATTER" not in text


def test_a_second_up_changes_nothing(lab):
    assert changed_steps(lab.up()) == set()


@pytest.mark.usefixtures("undo_edits")
def test_an_edit_is_live_after_reload(lab, monkeypatch):
    before, pids = controller_of(lab), lab.pids()
    assert (before["commit"], before["dirty"]) == (widgets.git(lab.source, "rev-parse", "HEAD"), False)
    greet(lab, "an uncommitted edit")
    edit(lab.source / "config/default/widgets.yaml", "shortNames: []", "shortNames: [wg]")
    assert any("checkout has changed" in warning for warning in lab.json("status")["warnings"])

    monkeypatch.delitem(lab.environment, "WIDGET_MOOD")
    variables = lab.folder / ".config/cluster-api/clusterctl.yaml"
    aside = variables.rename(lab.folder / "aside")
    try:
        lab.run("reload", "bmo")
    finally:
        aside.rename(variables)
    assert "MOOD=merry" in log(lab).partition("an uncommitted edit")[2]
    assert lab.objects("crd", "widgets.sample.test")["spec"]["names"]["shortNames"] == ["wg"]
    after = controller_of(lab)
    assert (after["dirty"], after["changed"]) == (True, False)
    new_pids = lab.pids()
    assert {name for name in pids if new_pids[name] != pids[name]} == {"bmo"}
    assert after["binary_sha256"] == hashlib.sha256(Path(f"/proc/{new_pids['bmo']}/exe").read_bytes()).hexdigest()
    assert widgets.git(lab.source, "status", "--porcelain", "--ignored").split() == [
        *("M", "config/default/widgets.yaml", "M", "main.go")
    ]


def test_a_failed_build_leaves_the_old_process(lab):
    pid = lab.pids()["bmo"]
    greet(lab, '" + nonsense + "')
    try:
        assert "undefined: nonsense" in lab.run("reload", "bmo", status=1).stderr
    finally:
        greet(lab, GREETING)
    assert lab.pids()["bmo"] == pid


@pytest.mark.usefixtures("undo_edits")
def test_a_controller_that_dies_is_quoted(lab):
    edit(lab.source / "main.go", "log.Println(greeting)", 'log.Fatal("my last words")')
    assert "my last words" in lab.run("reload", "bmo", status=1).stderr


@pytest.mark.usefixtures("undo_edits")
def test_watch_reloads_on_every_save(lab):
    greet(lab, "the first save")
    with lab.start("reload", "bmo", "--watch") as watcher:
        try:
            assert any("Watching bmo" in line for line in watcher.stderr)
            greet(lab, '" + nonsense + "')
            assert any("undefined: nonsense" in line for line in watcher.stderr)
            assert any("Watching bmo" in line for line in watcher.stderr)
            greet(lab, "the third save")
            assert any("Watching bmo" in line for line in watcher.stderr)
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0
    assert "the first save" in (text := log(lab))
    assert "the third save" in text


@pytest.mark.usefixtures("undo_edits")
def test_a_reload_waits_for_the_lock_and_a_watch_loses_no_save_meanwhile(lab):
    with contextlib.ExitStack() as lock, lab.start("reload", "bmo", "--watch") as watcher:
        try:
            assert any("Watching bmo" in line for line in watcher.stderr)
            lock.enter_context(locked(lab.ledger.parent))
            greet(lab, "saved under the lock")
            assert any("Waiting, because another devenv command" in line for line in watcher.stderr)
            lock.close()
            assert any("a build of bmo" in line for line in watcher.stderr)
            greet(lab, "saved during the build")
            eventually(lambda: "saved during the build" in log(lab))
            assert any("Watching bmo" in line for line in watcher.stderr)
        finally:
            watcher.send_signal(signal.SIGINT)


def test_more_flags_reach_it_and_an_unknown_one_leaves_it_running(lab, monkeypatch):
    def arguments():
        return Path(f"/proc/{lab.pids()['bmo']}/cmdline").read_text().rstrip("\0").split("\0")

    monkeypatch.setitem(lab.environment, "BMO_ARGS", "--feature-gates 'two words'")
    assert "no effect" not in lab.run("reload", "bmo").stderr
    assert arguments()[-2:] == ["--feature-gates", "two words"]
    pid = lab.pids()["bmo"]
    monkeypatch.setitem(lab.environment, "BMO_ARGS", "--v=4")
    assert "bmo refuses BMO_ARGS: flag provided but not defined: -v" in lab.run("reload", "bmo", status=2).stderr
    assert lab.pids()["bmo"] == pid
    monkeypatch.delitem(lab.environment, "BMO_ARGS")
    assert lab.json("env")["BMO_ARGS"] == "--feature-gates 'two words'"
    monkeypatch.setitem(lab.environment, "BMO_ARGS", "")
    lab.run("reload", "bmo")
    assert "two words" not in arguments()


def test_a_stopped_controller_can_be_run_outside(lab, widget_binary):
    lab.run("reload", "bmo", "--stop")
    status = lab.json("status")
    assert (status["ready"], status["controllers"][0]["running"]) == (False, False)
    folder = lab.working_dir / "services/controllers/bmo"
    assert json.loads((folder / "run.json").read_text())["env"]["IRONIC_ENDPOINT"].startswith("https://127.0.0.1:")

    with subprocess.Popen([folder / "run", widget_binary], stderr=subprocess.DEVNULL) as mine:
        try:
            probe = widgets.widget("probe", size=1)
            eventually(lambda: lab.kubectl("create", "-f-", stdin=probe, status=None).returncode == 0)
            widgets.assert_webhooks_work(lab, "outside")
            assert eventually(lambda: lab.objects("widget", "outside").get("status")) == {"greeting": GREETING}
        finally:
            mine.kill()
    lab.run("reload", "bmo")
    assert lab.json("status")["ready"]
    widgets.assert_webhooks_work(lab, "inside")


def test_reload_names_the_controllers_that_there_are(lab):
    assert "It has bmo" in lab.run("reload", "capm3", status=2).stderr


def test_a_controller_whose_objects_exist_is_not_removed(lab):
    lab.kubectl("apply", "-f-", stdin=widgets.widget("precious", size=1))
    assert "still needs bmo, for Widget" in lab.run("up", "--controllers", "none", status=2).stderr
    assert controller_of(lab)["running"]
