"""`wait`, `trace`, `logs`, the clients of `exec` and the terminal, on one lab of fake nodes without controllers."""

import json
import re
import signal
from contextlib import contextmanager
from datetime import datetime

import pytest

from devenv import Lab as PythonLab
from devenv.engine.ledger import locked
from devenv.errors import DevenvError
from tests.support import terminal
from tests.support.labs import Lab
from tests.support.sharing import shared_fixtures

UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-")


@contextmanager
def new_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("following"), NODES_PLATFORM="fake") as lab:
        lab.environment["TZ"] = "<+0530>-5:30"  # Not the zone in which the services write.
        lab.first_up = terminal.lines_left_by(lab, "up")
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def test_up_fits_a_small_terminal_and_verbose_shows_every_step(lab):
    assert len(lab.first_up) <= 24
    assert [line for line in lab.first_up if re.match(r"✓ Checks .* \d+ passed", line)]
    assert [line.split() for line in lab.first_up if "node-1" in line] == [["node-1", "available", "on", "-"]]
    verbose = "\n".join(terminal.lines_left_by(lab, "up", "--verbose"))
    assert "✓ host-manifests" in verbose
    assert "OK - every service runs" in verbose


def test_wait_refuses_and_gives_up(lab):
    assert lab.json("wait", "0", "node-1", "--for", "available")["nodes"] == [
        {"name": name, "state": "available"} for name in ("node-0", "node-1")
    ]
    assert "Did you mean available?" in lab.run("wait", "node-0", "--for", "availble", status=2).stderr
    assert "has no node node-7" in lab.run("wait", "node-7", "--for", "available", status=2).stderr
    late = lab.run("wait", "node-0", "--for", "provisioned", "--timeout", "0", status=1)
    assert "node-0 is `available`" in late.stderr


def test_a_failure_ends_the_wait_and_the_trace_tells_why_across_a_restart(lab):
    lab.run("fault", "add", "node-1", "deploy-fails")
    with lab.start("wait", "node-1", "--for", "provisioned") as waiting, lab.start("trace", "node-1", "-f") as tracing:
        try:
            assert any("node-1 available" in line for line in waiting.stderr)
            assert any("node-1 is `available`" in line for line in tracing.stdout)
            lab.run("restart", "ironic")
            lab.run("provision", "host", "node-1", status=1)
            assert waiting.wait(30) == 1
            # Ironic writes the error a moment before the state.
            assert re.search("node-1 is `.*`: .*deploy-fails", waiting.stderr.read())
            assert any(re.match(r"\d\d:\d\d:\d\d\.\d{3} ironic .*failed on node node-1", one) for one in tracing.stdout)
        finally:
            waiting.kill()
            tracing.send_signal(signal.SIGINT)
    assert tracing.returncode == 0

    with locked(lab.ledger.parent):
        entries = lab.json("trace", "node-1")["entries"]
        lab.run("wait", "node-1", "--for", "failed")
    assert [*dict.fromkeys(one["source"] for one in entries if "deploy-fails" in one["text"])] == [
        "agent",
        "ironic",
        "host",
    ]
    assert "bmc" in {one["source"] for one in entries}
    times = [datetime.fromisoformat(one["time"]) for one in entries]
    assert times == sorted(times)
    assert {one["time"][-6:] for one in entries} == {"+05:30"}
    assert (times[-1] - times[0]).total_seconds() < 1500
    assert [one for one in entries if "node-0" in one["text"] or UUID.search(one["text"])] == []
    assert "deploy-fails" in lab.json("status")["nodes"][1]["error"]

    from_python = PythonLab(lab.name, environ=lab.environment)
    assert from_python.trace("node-1")["entries"][0]["text"] == entries[0]["text"]
    with pytest.raises(DevenvError, match="deploy failed"):
        from_python.wait("node-1", state="active")
    lab.run("fault", "clear")
    lab.run("deprovision", "host", "node-1")


def test_exec_has_ironics_clients_and_kustomize(lab):
    assert lab.inside("baremetal", "node", "list", "-f", "value", "-c", "name", "--sort", "name").split() == [
        "node-0",
        "node-1",
    ]
    node = json.loads(lab.inside("openstack", "baremetal", "node", "show", "node-0", "-f", "json"))
    assert node["provision_state"] == "available"
    assert lab.inside("sh", "-c", "true && kustomize version").startswith("v5.")


def test_ironic_from_a_release_cannot_be_reloaded(lab):
    assert "Set IRONIC_SOURCE" in lab.run("reload", "ironic", status=2).stderr


@pytest.mark.spoils_lab
def test_logs_are_merged_and_a_new_lab_starts_with_none(lab):
    merged = [line for line in lab.run("logs", "simulator", "etcd").stdout.splitlines() if re.search(r"\| 20", line)]
    assert {line.split()[0] for line in merged} == {"simulator", "etcd"}
    stamps = [line.split("| ")[1][:23].replace(",", ".") for line in merged]
    assert stamps == sorted(stamps)
    assert "serving 2 nodes" in lab.run("logs", "simulator", "--since", "1h").stdout
    assert "serving 2 nodes" not in lab.run("logs", "simulator", "--since", "1s").stdout

    (mine := lab.working_dir / "logs/mine.log").write_text("the user's own")
    mine.chmod(0o644)
    lab.run("down")
    assert "reported its hardware" in lab.run("logs", "simulator").stdout
    assert "the lab is down" in lab.run("trace", "node-0").stderr
    assert "lab test is down" in lab.run("wait", "node-0", "--for", "available", status=1).stderr
    lab.run("configure")
    assert "reported its hardware" not in lab.run("logs", "--lines", "1000").stdout
    assert "reported its hardware" in (lab.working_dir / "logs/earlier/simulator.log").read_text()
    assert mine.exists()
