"""A lab without controllers that somebody has used: `up` ends ready or names a way out, and loses no deployment."""

import contextlib
import json
import sqlite3
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from devenv.components.enrollment.states import IRONIC
from devenv.core.conditions import Act
from tests.support import remedies
from tests.support.labs import Lab, changed_steps, eventually, states
from tests.support.sharing import shared_fixtures
from tests.support.workload import begin_to_provision, move_host, nodes_with_an_image

AVAILABLE = {"node-0": "available", "node-1": "available"}


@contextlib.contextmanager
def new_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("used"), NODES_PLATFORM="fake") as lab:
        lab.up()
        yield lab


shared_lab, lab = shared_fixtures(new_lab)


def patch(lab, kind, name, changes):
    lab.kubectl("patch", kind, name, "--type=merge", f"--patch={json.dumps(changes)}")


def test_a_deployed_host_goes_only_with_recreate(lab):
    lab.run("provision", "host", "node-1")
    loss = "node-1 is `active`, and would be removed"
    lab.set(NUM_NODES=1)
    assert f"needs --recreate: {loss}" in lab.run("plan").stderr
    assert loss in lab.run("up", status=2).stderr
    eventually(lambda: nodes_with_an_image(lab))
    lab.reboot()
    assert "needs --recreate: node-1 may hold a deployed system" in lab.run("plan").stderr
    assert loss in lab.run("up", status=2).stderr
    assert states(lab.json("status"))["node-1"] == "active"
    assert states(lab.up("--recreate")) == {"node-0": "available"}
    lab.set(NUM_NODES=None)
    assert states(lab.up()) == AVAILABLE


def test_a_deployed_node_that_ironic_has_lost_is_cleaned_only_with_recreate(lab):
    lab.run("provision", "host", "node-0")
    eventually(lambda: nodes_with_an_image(lab))
    lab.ironic().set_node_maintenance("node-0")
    lab.ironic().delete_node("node-0")
    assert "node-0 may hold a deployed system that Ironic does not know" in lab.run("up", status=2).stderr
    assert states(lab.up("--recreate")) == AVAILABLE


def test_a_deployed_node_is_wiped_after_its_bmc_has_got_a_new_password(lab):
    lab.run("provision", "host", "node-1")
    lab.set(BMC_PASSWORD="another")
    assert states(lab.up())["node-1"] == "active"
    lab.run("deprovision", "host", "node-1")
    eventually(lambda: not nodes_with_an_image(lab))
    assert changed_steps(lab.up()) == set()


def test_every_command_names_the_same_way_out_of_a_failed_deployment(lab):
    lab.run("fault", "add", "node-1", "deploy-fails")
    way_out = [["fault", "clear", "node-1"], ["deprovision", "host", "node-1"], ["up"]]
    assert remedies.commands_in(lab.run("provision", "host", "node-1", status=1).stderr) == way_out
    assert remedies.commands_in(remedies.assert_not_ready(lab, "node-1 is `deploy failed`")) == way_out
    assert remedies.commands_in(lab.run("doctor", "node-1", status=1).stdout) == way_out
    flags = ["--lab", lab.name, "--config", str(lab.config)]
    advice = lab.run("up", *flags, status=1).stderr
    assert remedies.commands_in(advice) == [[*words[:2], *flags, *words[2:]] for words in way_out]
    remedies.follow(lab, advice)
    assert states(lab.json("status")) == AVAILABLE


def test_a_reboot_in_the_middle_of_a_deployment(lab):
    begin_to_provision(lab, "node-0")
    lab.reboot()
    assert remedies.recover(lab) in ([], ["deprovision host node-0", "up"])
    assert lab.json("status")["ready"]
    lab.run("deprovision", "host", "node-0")


def test_up_restores_what_ties_a_host_to_its_node_and_keeps_other_edits(lab):
    mac = lab.objects("bmh", "node-0")["spec"]["bootMACAddress"]
    patch(lab, "bmh", "node-0", {"spec": {"bootMACAddress": "00:00:00:00:00:01"}})
    patch(lab, "bmh", "node-1", {"spec": {"bmc": {"address": "ipmi://192.0.2.1"}, "online": False, "description": "x"}})
    patch(lab, "secret", "node-1-bmc-secret", {"stringData": {"password": "wrong"}})
    advice = remedies.assert_not_ready(lab, f"the bootMACAddress of node-0 has been changed from {mac}")
    assert {change["resource"] for change in lab.json("plan")["changes"]} == {
        *("BareMetalHost node-0", "BareMetalHost node-1", "Secret node-1-bmc-secret")
    }
    assert remedies.follow(lab, advice) == ["up"]
    assert lab.objects("bmh", "node-0")["spec"]["bootMACAddress"] == mac
    assert [lab.objects("bmh", "node-1")["spec"][key] for key in ("online", "description")] == [False, "x"]
    assert lab.json("plan")["changes"] == []


def test_a_deleted_namespace_is_waited_for_and_built_again(lab):
    lab.kubectl("delete", "namespace", "metal3", "--wait=false")
    assert lab.up()["ready"]
    assert lab.objects("namespace", "metal3")["status"]["phase"] == "Active"
    assert len(lab.objects("bmh")["items"]) == 2


def test_a_node_can_have_labels_and_a_namespace_or_be_a_spare(lab):
    def hosts():
        found = (host["metadata"] for host in lab.objects("bmh", "-A")["items"])
        return {one["name"]: (one["namespace"], one.get("labels", {}).get("example.com/rack")) for one in found}

    lab.set(NODE_0_NAMESPACE="b", NODE_0_LABELS="example.com/rack=007, empty=", NODE_1_SKIP_APPLY_BMH="true")
    assert states(lab.up()) == {"node-0": "available", "node-1": "unregistered"}
    assert hosts() == {"node-0": ("b", "007")}
    assert lab.objects("secrets")["items"] == []
    lab.kubectl("apply", "-f", lab.working_dir / "bmhs/node_1.yaml")
    assert changed_steps(lab.up()) == set()
    lab.set(NODE_0_NAMESPACE=None, NODE_0_LABELS=None, NODE_1_SKIP_APPLY_BMH=None)
    assert states(lab.up()) == AVAILABLE
    assert hosts() == dict.fromkeys(AVAILABLE, ("metal3", None))


def test_a_moved_host_and_a_renamed_node_count(lab):
    move_host(lab, "node-1", "mine")
    lab.ironic().update_node("node-0", name="my-node")
    assert states(lab.up()) == AVAILABLE
    hosts = lab.objects("bmh", "--all-namespaces")["items"]
    assert [(host["metadata"]["namespace"], host["metadata"]["name"]) for host in hosts] == [
        ("metal3", "node-0"),
        ("mine", "node-1"),
    ]
    assert lab.objects("secret", "--namespace=mine", "node-1-bmc-secret")
    lab.ironic().update_node("my-node", name="node-0")
    lab.kubectl("delete", "--namespace=mine", "bmh", "node-1")
    assert changed_steps(lab.up()) == {"host-manifests"}


def test_the_table_has_every_state_of_ironic_and_only_verbs_that_it_accepts(lab):
    script = """if True:
        import json
        from ironic.common import state_machine, states
        events = {state: [] for state in state_machine.machine.states}
        for start, event, _ in state_machine.machine:
            events[start] += [verb for verb, its_event in states.VERBS.items() if its_event == event]
        print(json.dumps(events))
    """
    python = lab.inside("sh", "-c", "command -v ironic-dbsync").strip().replace("ironic-dbsync", "python")
    verbs = json.loads(subprocess.run([python, "-c", script], capture_output=True, check=True).stdout)
    assert set(IRONIC) == set(verbs)
    assert {state: row for state, row in IRONIC.items() if {row.up, row.deprovision} - {"", *verbs[state]}} == {}


def put_into_every_state(lab):
    """As if Ironic had crashed ten minutes ago. Most of these states take hardware or interfaces that we lack."""
    targets = {"clean": "available", "inspect": "manageable", "verif": "manageable", "delet": "available"}
    then = (datetime.now(UTC) - timedelta(minutes=10)).strftime("%Y-%m-%d %H:%M:%S.000000")
    lab.reboot()
    with contextlib.closing(sqlite3.connect(lab.working_dir / "services/ironic/ironic.sqlite")) as database, database:
        for index, state in enumerate(IRONIC):
            target = next((to for start, to in targets.items() if state.startswith(start)), "active")
            target = None if state in ("enroll", "manageable", "available", "active", "rescue", "error") else target
            database.execute(
                "UPDATE nodes SET provision_state = ?, target_provision_state = ?, provision_updated_at = ? "
                "WHERE name = ?",
                (state, target, then, f"node-{index}"),
            )
    return {state: f"node-{index}" for index, state in enumerate(IRONIC)}


@pytest.mark.matrix
def test_every_state_of_ironic_has_a_way_out(tmp_path):
    with Lab(tmp_path, NODES_PLATFORM="fake", NUM_NODES=len(IRONIC)) as lab:
        lab.up()
        nodes = put_into_every_state(lab)
        assert "deprovision host " + nodes["deploy failed"] in remedies.recover(lab)
        now = states(report := lab.json("status"))
        assert report["ready"]
        left_alone = [state for state, row in IRONIC.items() if row.stage.up is Act.LEAVE]
        assert [now[nodes[state]] for state in left_alone] == left_alone

        put_into_every_state(lab)
        lab.set(SKIP_APPLY_BMH="true")  # So that `up` starts the lab, and leaves the nodes as they are.
        lab.up()
        for name, state in states(lab.json("status")).items():
            stage = IRONIC[state].stage
            if IRONIC[state].awaits_agent and not stage.in_use:
                continue  # Its agent may call at any moment, and take it to another state.
            lab.run("doctor", name, status=0 if stage.up is Act.LEAVE else 1)
            if stage.provision is Act.REFUSE:
                lab.run("provision", "host", name, status=2)
            lab.run("deprovision", "host", name, status=2 if stage.deprovision is Act.REFUSE else 0)
        lab.set(SKIP_APPLY_BMH=None)
        assert set(states(lab.up()).values()) == {"available"}
