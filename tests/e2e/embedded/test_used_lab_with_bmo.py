"""A lab with the real Bare Metal Operator that somebody has used."""

import contextlib
import json
import re
from pathlib import Path

import pytest

from devenv.components.enrollment.states import BMO, BMO_ERRORS
from tests.support import metal3_controllers, remedies, widgets
from tests.support.labs import changed_steps, eventually, states
from tests.support.sharing import shared_fixtures
from tests.support.workload import begin_to_provision, move_host, nodes_with_an_image

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)

AVAILABLE = {"node-0": "available", "node-1": "available"}
ONE_PROVISIONED = {"node-0": "available", "node-1": "provisioned"}


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    settings = metal3_controllers.real_settings() | {"NUM_NODES": 2, "DEVENV_CONTROLLERS": "bmo"}
    with widgets.small_lab(tmp_path_factory.mktemp("used"), **settings) as lab:
        lab.up()
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def patch(lab, name, **spec):
    lab.kubectl("patch", "bmh", name, "--type=merge", f"--patch={json.dumps({'spec': spec})}")


def uids(lab):
    return {host["metadata"]["uid"] for host in lab.objects("bmh")["items"]}


def test_the_table_has_every_state_and_error_type():
    source = Path(metal3_controllers.FOLDER, "baremetal-operator/apis/metal3.io/v1alpha1/baremetalhost_types.go")
    assert set(BMO) == set(re.findall(r' ProvisioningState = "(.*)"', source.read_text()))
    assert set(BMO_ERRORS) == set(re.findall(r' ErrorType = "(.*)"', source.read_text()))


def test_a_provisioned_or_consumed_host_outlasts_new_settings(lab):
    lab.run("provision", "host", "node-1")
    patch(lab, "node-0", consumerRef={"kind": "ConfigMap", "name": "mine"})
    before = uids(lab)
    lab.set(NUM_NODES=1)
    assert "needs --recreate: node-1 is `provisioned`, and would be removed" in lab.run("plan").stderr
    assert "node-1 is `provisioned`" in lab.run("up", status=2).stderr
    lab.set(NUM_NODES=2, NAMESPACE="other")
    lab.reboot()
    assert "node-0 is `available` and used by ConfigMap mine, and would be removed" in lab.run("up", status=2).stderr
    lab.set(NAMESPACE=None)
    assert (states(lab.up()), uids(lab)) == (ONE_PROVISIONED, before)
    remedies.follow(lab, lab.run("provision", "host", "node-0", status=2).stderr)
    lab.set(NAMESPACE="other")
    assert states(lab.up("--recreate")) == AVAILABLE
    assert {host["metadata"]["namespace"] for host in lab.objects("bmh", "--all-namespaces")["items"]} == {"other"}
    lab.set(NAMESPACE=None)
    assert states(lab.up()) == AVAILABLE


@pytest.mark.parametrize("is_under_way", [False, True])
def test_a_deleted_namespace_is_waited_for_and_built_again(lab, is_under_way):
    lab.run("provision", "host", "node-1")
    before = uids(lab)
    lab.kubectl("delete", "namespace", "metal3", "--wait=false")
    if is_under_way:
        eventually(lambda: states(lab.json("status"))["node-1"] != "provisioned")
    assert states(lab.up()) == AVAILABLE
    assert not uids(lab) & before
    eventually(lambda: not nodes_with_an_image(lab))


@pytest.mark.spoils_lab
def test_a_host_in_use_changes_its_namespace_or_becomes_a_spare_only_with_recreate(lab):
    lab.set(NODE_1_NAMESPACE="b")
    assert states(lab.up()) == AVAILABLE
    lab.run("provision", "host", "node-1")
    assert lab.objects("bmh", "node-1", "-n", "b")["status"]["provisioning"]["state"] == "provisioned"
    for change in {"NODE_1_SKIP_APPLY_BMH": "true"}, {"NODE_1_SKIP_APPLY_BMH": None, "NODE_1_NAMESPACE": None}:
        lab.set(**change)
        assert "node-1 is `provisioned`, and would be removed" in lab.run("up", status=2).stderr
    assert states(lab.up("--recreate")) == AVAILABLE
    assert lab.objects("bmh,secrets", "-n", "b")["items"] == []


def test_a_moved_host_counts(lab):
    move_host(lab, "node-1", "mine")
    eventually(lambda: states(lab.json("status")) == AVAILABLE)
    report = lab.up()
    assert (report["ready"], changed_steps(report)) == (True, set())
    assert "node-1 is moved to mine/node-1, and so is left as it is" in report["warnings"]
    assert len(lab.objects("bmh", "--all-namespaces")["items"]) == 2
    assert "moved to mine/node-1" in lab.run("doctor", "node-1").stdout
    assert "moved to mine/node-1" in lab.run("provision", "host", "node-1", status=2).stderr


@pytest.mark.parametrize("mark", ["detached", "paused"])
def test_a_host_that_bmo_must_leave_alone_is_refused_at_once(lab, mark):
    lab.run("provision", "host", "node-1")
    lab.kubectl("annotate", "bmh", "node-1", f"baremetalhost.metal3.io/{mark}=")
    advice = lab.run("deprovision", "host", "node-1", status=2).stderr
    assert f"node-1 is `provisioned` and {mark}" in advice
    assert "image" in lab.objects("bmh", "node-1")["spec"]
    assert f"and is {mark}" in lab.run("doctor", "node-1").stdout
    assert states(lab.up()) == ONE_PROVISIONED
    remedies.follow(lab, advice)
    lab.run("deprovision", "host", "node-1")


def test_an_externally_provisioned_host_is_the_users(lab):
    patch(lab, "node-1", externallyProvisioned=True)
    eventually(lambda: states(lab.up())["node-1"] == "externally provisioned")
    remedies.follow(lab, lab.run("provision", "host", "node-1", status=2).stderr)
    assert states(lab.json("status")) == AVAILABLE


def test_a_host_that_was_detached_and_deleted_is_cleaned_only_with_recreate(lab):
    lab.run("provision", "host", "node-1")
    lab.kubectl("annotate", "bmh", "node-1", "baremetalhost.metal3.io/detached=")
    eventually(lambda: lab.objects("bmh", "node-1")["status"]["operationalStatus"] == "detached")
    lab.kubectl("delete", "bmh", "node-1")
    assert "node-1 may hold a deployed system that BMO does not know" in lab.run("up", status=2).stderr
    assert states(lab.up("--recreate")) == AVAILABLE


def test_a_provisioning_error_is_not_ready_and_has_a_way_out(lab):
    lab.run("fault", "add", "node-1", "deploy-fails")
    lab.run("provision", "host", "node-1", status=1)
    remedies.assert_not_ready(lab, "node-1 is `provisioning error`")
    assert remedies.recover(lab) == ["fault clear node-1", "deprovision host node-1", "up"]
    assert states(lab.json("status")) == AVAILABLE


def test_a_failed_cleaning_is_tried_again_at_once(lab):
    lab.run("provision", "host", "node-1")
    lab.run("fault", "add", "node-1", "clean-fails", "--times", "1")
    assert "clean-fails" in lab.run("deprovision", "host", "node-1", status=1).stderr
    lab.run("deprovision", "host", "node-1")


def test_a_provisioned_host_with_a_wrong_password_is_mended_and_keeps_its_image(lab):
    lab.run("provision", "host", "node-1")
    lab.kubectl("delete", "secret", "node-1-bmc-secret", "--wait=false")
    assert changed_steps(lab.up()) >= {"host-manifests"}
    lab.kubectl("patch", "secret", "node-1-bmc-secret", "--type=merge", '--patch={"stringData": {"password": ""}}')
    eventually(lambda: states(lab.json("status"))["node-1"] == "registration error")
    assert states(lab.up()) == ONE_PROVISIONED
    assert nodes_with_an_image(lab) == {"node-1"}
    lab.run("deprovision", "host", "node-1")


@pytest.mark.spoils_lab
def test_a_provisioned_host_follows_its_bmc_and_keeps_its_controller_after_a_reboot(lab):
    lab.run("provision", "host", "node-1")
    lab.set(NODE_1_BMC_DRIVER="redfish-virtualmedia")
    assert states(lab.up()) == ONE_PROVISIONED
    assert lab.objects("bmh", "node-1")["spec"]["bmc"]["address"].startswith("redfish-virtualmedia")
    lab.reboot()
    assert "the lab still needs bmo" in lab.run("up", "--controllers", "none", status=2).stderr
    assert states(lab.up()) == ONE_PROVISIONED
    assert nodes_with_an_image(lab) == {"node-1"}


def test_bmo_does_not_take_over_a_deployed_node_that_ironic_has_lost(tmp_path):
    with widgets.small_lab(tmp_path, NUM_NODES=1, **metal3_controllers.real_settings()) as lab:
        lab.up()
        lab.run("provision", "host", "node-0")
        eventually(lambda: nodes_with_an_image(lab))
        lab.ironic().set_node_maintenance("node-0")
        lab.ironic().delete_node("node-0")
        assert "node-0 may hold a deployed system" in lab.run("up", "--controllers", "bmo", status=2).stderr


def test_a_deployment_whose_node_is_switched_off_starts_again(lab):
    lab.run("fault", "add", "node-1", "agent-silent")
    ironic = lab.ironic()
    ironic.set_node_power_state("metal3~node-1", "power off", wait=True)
    begin_to_provision(lab, "node-1")
    eventually(lambda: ironic.get_node("metal3~node-1").provision_state in ("wait call-back", "clean wait"))
    address = lab.objects("bmh", "node-1")["spec"]["bmc"]["address"].partition("+")[2]
    login, body = "{BMC_USERNAME}:{BMC_PASSWORD}".format_map(lab.json("env")), '{"ResetType": "ForceOff"}'
    lab.inside("curl", "-fsk", "-u", login, "--json", body, f"{address}/Actions/ComputerSystem.Reset")
    lab.run("fault", "clear")
    assert "the node is off" in lab.run("doctor", "node-1", status=1).stdout
    assert states(lab.up()) == ONE_PROVISIONED
    lab.run("deprovision", "host", "node-1")
