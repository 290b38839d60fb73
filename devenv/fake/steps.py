"""The clean, deploy and service steps that an agent offers."""

from typing import Any

from devenv.fake import disks, images, software_raid
from devenv.fake.errors import CommandError
from devenv.fake.faults import injected
from devenv.fake.kinds import FaultKind
from devenv.fake.node import Node
from devenv.fake.state import AgentState

Json = dict[str, Any]

HARDWARE_MANAGER = "SimulatedHardwareManager"
# For each kind of work: the steps, with their interfaces and priorities.
STEPS: dict[str, dict[str, tuple[str, int]]] = {
    "clean": {
        "erase_devices": ("deploy", 10),
        "erase_devices_metadata": ("deploy", 99),
        "erase_devices_express": ("deploy", 0),
        "delete_configuration": ("raid", 0),
        "create_configuration": ("raid", 0),
    },
    "deploy": {
        "erase_devices_metadata": ("deploy", 0),
        "apply_configuration": ("raid", 0),
        "write_image": ("deploy", 0),
        "inject_files": ("deploy", 0),
    },
    "service": {"delete_configuration": ("raid", 0), "create_configuration": ("raid", 0)},
}
STEP_FAULTS = {"clean": FaultKind.CLEAN_FAILS, "deploy": FaultKind.DEPLOY_FAILS}


def offered(work: str, _node: Node, _agent: AgentState, _params: Json) -> Json:
    steps = [
        {"step": step, "interface": interface, "priority": priority, "reboot_requested": False, "abortable": True}
        for step, (interface, priority) in STEPS[work].items()
    ]
    return {f"{work}_steps": {HARDWARE_MANAGER: steps}, "hardware_manager_version": {HARDWARE_MANAGER: "1"}}


def run(work: str, node: Node, agent: AgentState, params: Json) -> Json:
    """The step write_image only begins here, and leaves the rest in `agent.deployment`."""
    step = params["step"]
    name = step["step"]
    if name not in STEPS[work]:
        raise CommandError(f"a simulated node has no {work} step {name}")
    if work in STEP_FAULTS and node.suffers(STEP_FAULTS[work]):
        raise CommandError(injected(STEP_FAULTS[work]))
    record, arguments, result = params["node"], step.get("args") or {}, None
    if name == "write_image":
        agent.deployment = images.plan(node, record, arguments["image_info"])
    elif name.startswith("erase_devices"):
        disks.erase(node, record)
    elif name == "delete_configuration":
        software_raid.delete(node, record)
    elif name == "create_configuration":
        result = software_raid.create(node, agent, record, record["target_raid_config"])
    elif name == "apply_configuration":
        if arguments.get("delete_existing", True):
            software_raid.delete(node, record)
        result = software_raid.create(node, agent, record, arguments["raid_config"])
    # The arguments hold the config drive, which is large and secret.
    return {f"{work}_result": result, f"{work}_step": {key: step[key] for key in step if key != "args"}}
