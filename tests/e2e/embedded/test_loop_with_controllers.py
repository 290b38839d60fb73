"""A contributor's loop with the real controllers, where DEVENV_TEST_CONTROLLERS has them."""

import os
import re
from pathlib import Path

import httpx
import pytest

from devenv.components.controllers.diagnostics import ACCOUNT, NAMESPACE
from tests.support import metal3_controllers
from tests.support.workload import lab_with_key, real_settings

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    settings = {"NODES_PLATFORM": "fake", "NUM_NODES": 1, "NODE_0_NAMESPACE": "elsewhere", "IPAM_ARGS": "--v=3"}
    with lab_with_key(tmp_path_factory.mktemp("loop"), **settings, **real_settings()) as lab:
        lab.up()
        yield lab


def test_metrics_and_profiles_answer_in_the_users_shell_to_the_token_alone(lab):
    token = lab.kubectl("create", "token", "--namespace", NAMESPACE, ACCOUNT).stdout.strip()
    controllers = lab.json("status")["controllers"]
    assert [one["name"] for one in controllers if not one["pprof"]] == ["bmo"]
    with httpx.Client(verify=False, trust_env=False, headers={"Authorization": f"Bearer {token}"}) as client:
        for one in controllers:
            assert "controller_runtime_reconcile_total" in client.get(one["metrics"]).text
            assert not one["pprof"] or "goroutine profile" in client.get(f"{one['pprof']}/goroutine?debug=1").text
            assert httpx.get(one["metrics"], verify=False, trust_env=False).status_code == 401
    assert Path(f"/proc/{lab.pids()['ipam']}/cmdline").read_text().endswith("--v=3\0")


def test_a_failed_deployment_is_traced_to_its_machine_and_reload_works_meanwhile(lab, monkeypatch):
    lab.run("fault", "add", "node-0", "deploy-fails")
    lab.run("provision", "cluster", "one", "--namespace", "elsewhere", "--workers", "0", status=1)
    assert "deploy-fails" in lab.run("wait", "node-0", "--for", "provisioned", status=1).stderr
    entries = lab.json("trace", "node-0")["entries"]
    blamed = [*dict.fromkeys(one["source"] for one in entries if "deploy-fails" in one["text"])]
    assert blamed == ["agent", "ironic", "bmo", "event", "host"]
    assert {"bmc", "capm3", "capi"} <= {one["source"] for one in entries}
    status = lab.json("status")
    ((machine,),) = (cluster["machines"] for cluster in status["clusters"])
    assert (status["nodes"][0]["namespace"], machine["node"], machine["ready"]) == ("elsewhere", "node-0", False)
    assert entries[-1]["text"].startswith(f"Machine elsewhere/{machine['name']} of cluster one is `Provisioning`")

    lab.run("fault", "clear")
    lab.run("deprovision", "cluster", "one", "--namespace", "elsewhere")
    assert any(
        machine["name"] in one["text"] for one in lab.json("trace", "node-0")["entries"] if one["source"] == "capi"
    )
    with (
        lab.start("wait", "node-0", "--for", "provisioned") as waiting,
        lab.start("provision", "cluster", "two", "--namespace", "elsewhere", "--workers", "0") as provisioning,
    ):
        assert any("machines:" in line for line in provisioning.stderr)
        monkeypatch.setitem(lab.environment, "CAPM3_ARGS", "--v=4")
        for name in "capm3", "bmo":
            lab.run("reload", name)
        assert provisioning.poll() is None
        for command in provisioning, waiting:
            errors = command.communicate(timeout=600)[1]
            assert command.returncode == 0, errors
    monkeypatch.setitem(lab.environment, "PATH", f"{metal3_controllers.FOLDER}/bin:{os.environ['PATH']}")
    described = lab.inside("clusterctl", "describe", "cluster", "two", "--namespace", "elsewhere")
    assert re.search(r"^Cluster\S* ?\S*/two ", described, re.MULTILINE)
