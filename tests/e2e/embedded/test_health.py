"""Services that are frozen, hung or failing: every report names them, and `up` restarts them."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support import remedies
from tests.support.labs import Lab, as_root, changed_steps, eventually
from tests.support.sharing import shared_fixtures

pytestmark = pytest.mark.matrix

IMPATIENT = "from devenv.workflows import restart; restart.SECONDS_TO_ANSWER = 12"
# So that a stopped process shows only by its silence, as a hung one does.
HUNG = f"{IMPATIENT}; from devenv.backends import services; services.is_frozen = lambda pid: False"
REPORTS = ("status", "list", "doctor", "doctor node-0")


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("health"), NODES_PLATFORM="fake", NUM_NODES=1) as lab:
        lab.up()
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def stop(lab, service):
    """Returns the process ids from before."""
    pids = lab.pids()
    as_root("sh", "-c", f"kill -STOP {pids.get(service) or lab.first_process().pid}")
    return pids


def restarted(lab, before):
    return {name for name, pid in lab.pids().items() if pid != before[name]}


def assert_reports_name(lab, service, ailment, patch="pass"):
    def report(command):
        return json.loads(lab.run_with(patch, *command.split(), "--json", status=None).stdout)

    with ThreadPoolExecutor(2) as pool:
        status, labs, doctor, of_node = pool.map(report, REPORTS)
    assert not status["ready"]
    (problem,) = status["problems"]
    assert problem.partition(":")[0] == f"{service} {ailment}"
    assert labs["labs"][0]["not_answering"] == [service]
    assert (doctor["ok"], doctor["findings"][-1]["found"]) == (False, problem)
    assert [(link["name"], link["evidence"]) for link in of_node["links"]] == [("services", problem)]
    assert remedies.commands_in(of_node["links"][0]["remedy"]) == [["up"]]


@pytest.mark.parametrize(
    "service",
    [
        "etcd",
        "supervisor",
        *(pytest.param(name, marks=pytest.mark.matrix) for name in ("ironic", "simulator", "portal")),
    ],
)
def test_a_frozen_service(lab, service):
    before = stop(lab, service)
    assert_reports_name(lab, service, "is frozen")
    assert f"{service} is frozen" in lab.run("provision", "host", "node-0", status=1).stderr
    assert [change["resource"] for change in lab.json("plan")["changes"]] == [f"service {service}, which is frozen"]
    assert changed_steps(lab.up()) == {"restart"}
    assert restarted(lab, before) == {service} - {"supervisor"}


def test_a_hung_worker_of_ironic(lab):
    before = lab.pids()
    for worker in psutil.Process(before["ironic"]).children():
        worker.suspend()
    assert_reports_name(lab, "ironic", "does not answer")
    assert "service ironic, which does not answer" in lab.run_with(IMPATIENT, "up").stderr
    assert restarted(lab, before) == {"ironic"}


@pytest.mark.parametrize(
    "service", ["etcd", "kube-apiserver", "simulator", "portal", "gateway", "image-server", "supervisor"]
)
def test_a_hung_service(lab, service):
    before = stop(lab, service)
    assert_reports_name(lab, service, "does not answer", HUNG)
    assert f"service {service}, which does not answer" in lab.run_with(HUNG, "up").stderr
    assert restarted(lab, before) == (set(before) if service == "supervisor" else {service})


def test_restart_restarts_one_service_and_waits_for_it(lab):
    before = lab.pids()
    lab.run("restart", "simulator")
    assert lab.json("status")["ready"]
    assert restarted(lab, before) == {"simulator"}
    assert "It has: " in lab.run("restart", "nothing", status=2).stderr


def test_a_service_that_fails_at_every_start_is_not_running(lab):
    (lab.working_dir / "services/ironic/ironic.conf").write_text("no such syntax\n")
    assert "Failed to parse" in lab.run("restart", "ironic", status=1).stderr

    def problems():
        status = lab.json("status")
        assert {one["name"]: False for one in status["services"] if not one["running"]} == {"ironic": False}
        return "\n".join(status["problems"])

    assert eventually(lambda: "Failed to parse" in (text := problems()) and text).startswith("not running: ironic\n")
    assert lab.up()["ready"]
