"""Hosts pass from devenv to an operator and back. The widget ignores hosts, so the test writes the verdicts."""

import json

import pytest

from tests.support import widgets
from tests.support.labs import eventually, states

pytestmark = pytest.mark.matrix

REFUSAL = (
    "failed to register host in ironic: Expected HTTP response code [201 202], but got 400 instead: no such driver"
)


@pytest.fixture(scope="module")
def lab(tmp_path_factory, widget_binary):
    folder = tmp_path_factory.mktemp("lab")
    settings = {"NUM_NODES": 1, "DEVENV_CACHE_DIR": widgets.private_cache(folder / "cache")}
    with widgets.small_lab(folder, BMO_BINARY=widget_binary, BMOPATH=widgets.WIDGET, **settings) as lab:
        yield lab


def set_status(lab, state, **more):
    image = {"url": "http://172.22.0.1/images/test-image.qcow2"} if state == "provisioned" else None
    status = json.dumps({"spec": {"image": image}, "status": {"provisioning": {"state": state}, **more}})
    lab.kubectl("patch", "bmh", "node-0", "--type=merge", "--patch", status)


def waiting_up(lab):
    up = lab.start("up", "--controllers", "bmo")
    assert any("waiting for BMO to make the hosts available" in line for line in up.stderr)
    return up


def failure_of(up):
    with up:
        errors = up.stderr.read()
    assert up.returncode == 1
    return errors


def test_hosts_pass_to_the_operator_and_back(lab):
    report = lab.up()
    assert states(report) == {"node-0": "available"}
    assert "BMO_BINARY has no effect: the lab runs no controllers" in report["warnings"]
    ironic = lab.ironic()

    image = "http://172.22.0.1/images/test-image.qcow2"
    ironic.update_node("node-0", instance_info={"image_source": image, "image_checksum": f"{image}.sha256sum"})
    ironic.set_node_provision_state("node-0", "active")
    assert "BMO cannot take over node-0" in lab.run("up", "--controllers", "bmo", status=2).stderr
    assert lab.json("status")["controllers"] == []
    for verb, state in (None, "active"), ("deleted", "available"):
        if verb:
            ironic.set_node_provision_state("node-0", verb)
        eventually(lambda state=state: ironic.get_node("node-0").provision_state == state, 180)

    up = waiting_up(lab)
    assert list(ironic.nodes()) == []
    widgets.assert_webhooks_work(lab, "one")
    set_status(lab, "registering")
    with (lab.working_dir / "logs/bmo.log").open("a") as log:
        print(json.dumps({"name": "node-0", "error": REFUSAL}), file=log)
    assert REFUSAL in failure_of(up)

    up = waiting_up(lab)
    set_status(lab, "inspecting", operationalStatus="error", errorType="inspection error", errorMessage="no disks")
    assert "no disks" in failure_of(up)
    assert states(lab.json("status")) == {"node-0": "inspection error"}

    with waiting_up(lab) as up:
        assert "status" not in lab.objects("bmh", "node-0"), "a failed host starts anew"
        set_status(lab, "provisioned", operationalStatus="OK")
        up.stderr.read()
    assert up.returncode == 0

    lab.kubectl("delete", "widget", "one")
    assert "BareMetalHost node-0" in lab.run("up", "--controllers", "none", status=2).stderr
    set_status(lab, "available")
    report = lab.up("--controllers", "none")
    assert (report["ready"], report["controllers"], states(report)) == (True, [], {"node-0": "available"})
    assert "status" not in lab.objects("bmh", "node-0")
    assert "bmo" not in lab.pids()
