"""The commands that Ironic gives an agent. Each is done by the time it is answered."""

import base64
import gzip
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from devenv.fake.faults import injected
from devenv.fake.kinds import FaultKind
from devenv.fake.node import Node
from devenv.fake.state import AgentState

Json = dict[str, Any]

HARDWARE_MANAGER = "SimulatedHardwareManager"
REMEMBERED_COMMANDS = 2
EMPTY_ARCHIVE = base64.b64encode(gzip.compress(bytes(1024))).decode()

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


class CommandError(Exception):
    """The command was understood, and failed."""


def execute(node: Node, agent: AgentState, name: str, params: Json) -> Json:
    """Run one of `COMMANDS` and return its record."""
    record: Json = {"id": str(uuid.uuid4()), "command_name": name.partition(".")[2]}
    try:
        record |= {"command_status": "SUCCEEDED", "command_result": COMMANDS[name](node, params), "command_error": None}
    except CommandError as error:
        failure = {"type": "CommandExecutionError", "code": 500, "message": "Command failed", "details": str(error)}
        record |= {"command_status": "FAILED", "command_result": None, "command_error": failure}
    # Ironic searches the whole history for passwords whenever it reads it, and needs only its end.
    if name not in QUERIES:
        agent.commands = [*agent.commands, record][-REMEMBERED_COMMANDS:]
    agent.inspection_due = False
    agent.awaits_ironic = name in STEP_RUNNERS
    if agent.awaits_ironic:
        node.news.set()
    node.changed()
    return record


def _list_steps(work: str, _node: Node, _params: Json) -> Json:
    steps = [
        {"step": step, "interface": interface, "priority": priority, "reboot_requested": False, "abortable": True}
        for step, (interface, priority) in STEPS[work].items()
    ]
    return {f"{work}_steps": {HARDWARE_MANAGER: steps}, "hardware_manager_version": {HARDWARE_MANAGER: "1"}}


def _run_step(work: str, node: Node, params: Json) -> Json:
    step = params["step"]
    name = step["step"]
    if name not in STEPS[work]:
        raise CommandError(f"a simulated node has no {work} step {name}")
    if work in STEP_FAULTS and node.suffers(STEP_FAULTS[work]):
        raise CommandError(injected(STEP_FAULTS[work]))
    result = None
    if name == "write_image" or name.startswith("erase_devices"):
        node.state.has_image = name == "write_image"
    elif name == "create_configuration":
        result = params["node"]["target_raid_config"]
    elif name == "apply_configuration":
        result = step["args"]["raid_config"]
    # The arguments hold the config drive, which is large and secret.
    return {f"{work}_result": result, f"{work}_step": {key: step[key] for key in step if key != "args"}}


def _power_off(node: Node, _params: Json) -> None:
    if not node.suffers(FaultKind.POWER_STUCK):
        node.power_off()


Command = Callable[[Node, Json], Json | None]

QUERIES: dict[str, Command] = {
    **{f"{work}.get_{work}_steps": partial(_list_steps, work) for work in STEPS},
    "standby.get_partition_uuids": lambda node, _: {"root uuid": node.spec.uuid},
    "log.collect_system_logs": lambda *_: {"system_logs": EMPTY_ARCHIVE},
}
STEP_RUNNERS: dict[str, Command] = {f"{work}.execute_{work}_step": partial(_run_step, work) for work in STEPS}
COMMANDS: dict[str, Command] = {
    **QUERIES,
    **STEP_RUNNERS,
    "image.install_bootloader": lambda *_: None,
    "standby.sync": lambda *_: None,
    "standby.power_off": _power_off,
    "standby.run_image": lambda node, _: node.restart(),
}
