"""Metal3's own controllers, where DEVENV_TEST_CONTROLLERS has them."""

import json

import pytest

from devenv.model.controllers import ALL
from tests.support import metal3_controllers, widgets
from tests.support.crashing import crash_in, steps_of
from tests.support.labs import changed_steps, eventually, states
from tests.support.workload import lab_with_key

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)


def real_lab(folder, **settings):
    return widgets.small_lab(folder, **metal3_controllers.real_settings(), **settings)


def test_bmo_takes_two_vms_to_available(tmp_path):
    vms = {"NODES_PLATFORM": "libvirt", "NUM_NODES": 2, "NODE_0_VM_DATA_DISKS": "64M:ext4"}
    with real_lab(tmp_path, DEVENV_CONTROLLERS="bmo", **vms) as lab:
        assert states(lab.up()) == {"node-0": "available", "node-1": "available"}
        assert lab.objects("bmh", "node-0")["status"]["hardware"]["ramMebibytes"] > 0
        assert len(lab.ironic().get_node("metal3~node-0").properties["skip_block_devices"]) == 1
        assert changed_steps(lab.up()) == set()

        def power():
            return lab.json("status")["nodes"][1]["power"]

        eventually(lambda: power() == "on", 120)
        lab.kubectl("patch", "bmh", "node-1", "--type=merge", '--patch={"spec": {"online": false}}')
        eventually(lambda: power() == "off", 60)

        host = {"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost", "metadata": {"name": "bad"}}
        bad = json.dumps(host | {"spec": {"online": True, "bmc": {"address": "nonsense://x", "credentialsName": "x"}}})
        assert "Unknown BMC type" in lab.kubectl("create", "-f-", stdin=bad, status=1).stderr


def test_bmo_takes_over_hosts_of_every_redfish_driver_and_follows_the_lab(tmp_path):
    drivers = {"NODE_0_BMC_DRIVER": "redfish", "NODE_1_BMC_DRIVER": "redfish-virtualmedia"}
    with real_lab(tmp_path, NUM_NODES=3, NODE_2_BMC_DRIVER="redfish-uefihttp", **drivers) as lab:
        lab.up()
        assert set(states(lab.up("--controllers", "bmo")).values()) == {"available"}
        ironic = lab.ironic()
        assert sorted(node.name for node in ironic.nodes()) == [f"metal3~node-{index}" for index in range(3)]

        lab.set(NUM_NODES=2, NODE_2_BMC_DRIVER=None, NODE_1_BMC_DRIVER="redfish")
        assert states(lab.up("--controllers", "bmo")) == {"node-0": "available", "node-1": "available"}
        assert lab.objects("bmh", "node-1")["spec"]["bmc"]["address"].startswith("redfish+https:")
        assert len(list(ironic.nodes())) == len(lab.objects("bmh")["items"]) == 2

        assert lab.up("--controllers", "none")["ready"]
        assert sorted(node.name for node in ironic.nodes()) == ["node-0", "node-1"]


def test_a_host_is_provisioned_after_its_hardware_raid_has_failed(tmp_path):
    settings = metal3_controllers.real_settings() | {"DEVENV_CONTROLLERS": "bmo", "NODE_0_BMC_DRIVER": "redfish"}
    with lab_with_key(tmp_path, "raid", NODES_PLATFORM="fake", NUM_NODES=1, **settings) as lab:
        lab.up()

        def set_raid(raid):
            lab.kubectl("patch", "bmh", "node-0", "--type=merge", f"--patch={json.dumps({'spec': {'raid': raid}})}")

        set_raid({"hardwareRAIDVolumes": [{"level": "1"}]})
        eventually(lambda: lab.objects("bmh", "node-0")["status"].get("errorType") == "preparation error", 200, 1)
        set_raid(None)
        eventually(lambda: states(lab.json("status")) == {"node-0": "available"}, 200, 1)
        lab.run("provision", "host", "node-0", timeout=300)
        assert states(lab.json("status")) == {"node-0": "provisioned"}


def test_all_six_run_and_an_edit_to_capm3_is_live(tmp_path):
    with real_lab(tmp_path, DEVENV_CONTROLLERS="all") as lab:
        capm3 = metal3_controllers.build_capm3_from_a_copy(lab)
        report = lab.up()
        assert report["ready"]
        assert [entry["name"] for entry in report["controllers"] if entry["running"]] == [one.name for one in ALL]

        old = {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "metadata": {"name": "old"}}
        infrastructure = {
            "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
            "kind": "Metal3Cluster",
            "name": "old",
        }
        lab.kubectl("create", "-f-", stdin=json.dumps(old | {"spec": {"infrastructureRef": infrastructure}}))
        new = lab.objects("clusters.v1beta2.cluster.x-k8s.io", "old")
        assert new["spec"]["infrastructureRef"]["apiGroup"] == "infrastructure.cluster.x-k8s.io"

        metal3_controllers.edit_log_line(capm3, "with my own edit")
        lab.run("reload", "capm3")
        assert "with my own edit" in lab.run("logs", "capm3").stdout
        assert widgets.git(capm3, "status", "--porcelain") == "M main.go"
        lab.run("verify")
        for controller in ALL:
            assert "is forbidden" not in lab.run("logs", controller.name).stdout


@pytest.mark.matrix
def test_bmo_takes_a_hundred_fake_nodes_to_available(tmp_path):
    with real_lab(tmp_path, DEVENV_CONTROLLERS="bmo", NUM_NODES=100) as lab:
        assert list(states(lab.up()).values()) == ["available"] * 100
        assert all(host["status"]["hardware"]["nics"] for host in lab.objects("bmh")["items"])


@pytest.mark.matrix
@pytest.mark.parametrize("then", ["up", "down"])
def test_a_crash_in_every_step_of_the_controllers(tmp_path, then):
    with real_lab(tmp_path, name="killed", NUM_NODES=1) as lab:
        without = steps_of(lab)
        lab.set(DEVENV_CONTROLLERS="all")
        steps = [step for step in steps_of(lab) if step not in without or step == "hosts"]
        assert len(steps) > len(ALL)
        crash_in(lab, steps, lab.assert_no_sandbox, finish=then == "up")


def test_bmo_follows_a_new_password_and_the_end_of_tls(tmp_path):
    with real_lab(tmp_path, NUM_NODES=1, DEVENV_CONTROLLERS="bmo") as lab:
        lab.up()
        for count, change in enumerate([{"IRONIC_PASSWORD": "another"}, {"IRONIC_TLS_SETUP": "false"}], 2):
            lab.set(NUM_NODES=count, **change)
            assert lab.json("plan")["changes"]
            assert list(states(lab.up()).values()) == ["available"] * count
