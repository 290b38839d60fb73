import asyncio
import time

import pytest

from devenv.fake import commands, steps
from devenv.fake.faults import Fault
from devenv.fake.inventory import inspection_report
from devenv.fake.kinds import FaultKind
from devenv.fake.state import AgentState, NodeState

RECORD = {"instance_info": {}, "properties": {}}
ARGUMENTS = {"configdrive": "private", "image_info": {"urls": ["http://images.invalid/a.img"], "checksum": "0" * 64}}
WRITE_IMAGE = {"node": RECORD, "step": {"interface": "deploy", "step": "write_image", "args": ARGUMENTS}}


@pytest.mark.parametrize(
    ("state", "runs_agent"),
    [
        ({}, True),
        ({"has_image": True}, False),
        ({"has_image": True, "media": "http://images.invalid/a.iso"}, True),
        ({"has_image": True, "boot_target": "Pxe", "boot_override": "Once"}, True),
        ({"has_image": True, "boot_target": "Pxe", "boot_override": "Disabled"}, False),
        ({"boot_target": "Hdd", "boot_override": "Continuous"}, False),
        ({"boot_target": "Cd", "boot_override": "Once"}, False),
        ({"boot_target": "Cd", "boot_override": "Once", "media": "http://images.invalid/a.iso"}, True),
        ({"boot_target": "UefiHttp", "boot_override": "Once", "http_boot_uri": "http://images.invalid/a.iso"}, True),
    ],
)
def test_the_boot_device_decides_whether_an_agent_runs(node, state, runs_agent):
    async def boot():
        node.power_on()

    node.state = NodeState(**state)
    asyncio.run(boot())
    assert (node.state.agent is not None) == runs_agent
    node.power_off()
    assert node.state.agent is None


def test_a_fault_ends_at_its_time(node):
    node.add_fault(Fault(node="node-0", kind=FaultKind.BMC_DOWN, expires=time.time() - 1))
    node.add_fault(Fault(node="node-0", kind=FaultKind.BMC_SLOW, expires=time.time() + 3600))
    assert not node.suffers(FaultKind.BMC_DOWN)
    assert [fault.kind for fault in node.faults()] == [FaultKind.BMC_SLOW]


@pytest.mark.parametrize(("work", "kind"), steps.STEP_FAULTS.items())
def test_a_step_fails_as_many_times_as_asked(node, work, kind):
    node.add_fault(Fault(node="node-0", kind=kind, times=2))
    params = {"node": RECORD, "step": {"step": "erase_devices_metadata"}}
    records = [commands.execute(node, AgentState(), f"{work}.execute_{work}_step", params) for _ in range(3)]
    assert [record["command_status"] for record in records] == ["FAILED", "FAILED", "SUCCEEDED"]
    assert records[0]["command_error"]["details"] == f"injected fault: {kind}"


def test_writing_an_image_runs_on_after_the_answer_and_keeps_no_config_drive(node):
    agent = AgentState(awaits_ironic=False)
    assert commands.execute(node, agent, "deploy.execute_deploy_step", WRITE_IMAGE)["command_status"] == "RUNNING"
    assert (agent.deployment.device, node.news.is_set(), node.state.has_image) == ("/dev/vda", True, False)
    assert "private" not in agent.model_dump_json()
    assert agent.commands[-1]["command_result"]["deploy_step"] == {"interface": "deploy", "step": "write_image"}


def test_an_unknown_step_fails(node):
    record = commands.execute(node, AgentState(), "deploy.execute_deploy_step", {"step": {"step": "polish"}})
    assert "no deploy step polish" in record["command_error"]["details"]


def test_the_inventory_is_the_configured_hardware(node):
    node.state.boot_mode = "Legacy"
    inventory = inspection_report(node)["inventory"]
    assert inventory["boot"] == {"current_boot_mode": "bios", "pxe_interface": "52:54:00:00:01:00"}
    assert (inventory["cpu"]["count"], inventory["memory"]["physical_mb"]) == (4, 2048)
    assert {disk["name"]: disk["size"] >> 30 for disk in inventory["disks"]} == {"/dev/sda": 50, "/dev/vda": 8}
    addresses = [(nic["ipv4_address"], nic["ipv6_address"]) for nic in inventory["interfaces"]]
    assert addresses == [("10.0.0.1", None), (None, "fd00::1")]
