"""The commands that Ironic gives an agent. Each is done by the time it is answered, except writing an image."""

import base64
import gzip
import logging
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from devenv.fake import images, steps
from devenv.fake.downloads import Downloads
from devenv.fake.errors import CommandError
from devenv.fake.kinds import FaultKind
from devenv.fake.node import Node
from devenv.fake.state import AgentState

log = logging.getLogger(__name__)

Json = dict[str, Any]

REMEMBERED_COMMANDS = 2
EMPTY_ARCHIVE = base64.b64encode(gzip.compress(bytes(1024))).decode()


def execute(node: Node, agent: AgentState, name: str, params: Json) -> Json:
    """Run one of `COMMANDS` and return its record."""
    record: Json = {"id": str(uuid.uuid4()), "command_name": name.partition(".")[2], "command_error": None}
    try:
        record["command_result"] = COMMANDS[name](node, agent, params)
        record["command_status"] = "RUNNING" if agent.deployment and name in STEP_RUNNERS else "SUCCEEDED"
    except CommandError as error:
        record |= _failure(node, error)
    # Ironic searches the whole history for passwords whenever it reads it, and needs only its end.
    if name not in QUERIES:
        agent.commands = [*agent.commands, record][-REMEMBERED_COMMANDS:]
    agent.inspection_due = False
    agent.awaits_ironic = name in STEP_RUNNERS
    if agent.awaits_ironic:
        node.news.set()
    node.changed()
    return record


async def finish(node: Node, agent: AgentState, downloads: Downloads) -> None:
    """Complete the command that is running, if there is one."""
    if not agent.deployment:
        return
    try:
        await images.write(node, agent, agent.deployment, downloads)
        outcome: Json = {"command_status": "SUCCEEDED"}
    except CommandError as error:
        outcome = _failure(node, error)
    agent.commands = [one | outcome if one["command_status"] == "RUNNING" else one for one in agent.commands]
    agent.deployment, agent.awaits_ironic = None, True
    node.changed()


def _failure(node: Node, error: CommandError) -> Json:
    log.info("%s: the agent's step failed: %s", node.spec.name, error)
    failure = {"type": "CommandExecutionError", "code": 500, "message": "Command failed", "details": str(error)}
    return {"command_status": "FAILED", "command_result": None, "command_error": failure}


def _power_off(node: Node, _agent: AgentState, _params: Json) -> None:
    if not node.suffers(FaultKind.POWER_STUCK):
        node.power_off()


Command = Callable[[Node, AgentState, Json], Json | None]

QUERIES: dict[str, Command] = {
    **{f"{work}.get_{work}_steps": partial(steps.offered, work) for work in steps.STEPS},
    "standby.get_partition_uuids": lambda node, *_: {"root uuid": node.spec.uuid},
    "log.collect_system_logs": lambda *_: {"system_logs": EMPTY_ARCHIVE},
}
STEP_RUNNERS: dict[str, Command] = {f"{work}.execute_{work}_step": partial(steps.run, work) for work in steps.STEPS}
COMMANDS: dict[str, Command] = {
    **QUERIES,
    **STEP_RUNNERS,
    "image.install_bootloader": lambda *_: None,
    "standby.sync": lambda *_: None,
    "standby.power_off": _power_off,
    "standby.run_image": lambda node, *_: node.restart(),
}
