"""`ssh`: a login on the system that a node was provisioned with."""

import base64
import os
from collections.abc import Mapping, Sequence

import yaml

from devenv.backends.commands import find_program
from devenv.components.enrollment.placement import Placement
from devenv.core import Assembly
from devenv.errors import HostError, UsageError
from devenv.model.nodes import Node
from devenv.workflows import load, running
from devenv.workflows.target import Target

# A node has a new host key after every provisioning.
OPTIONS = "StrictHostKeyChecking=no", f"UserKnownHostsFile={os.devnull}", "LogLevel=ERROR", "ConnectTimeout=60"


def command(target: Target, name: str, argv: Sequence[str]) -> tuple[Sequence[str], Mapping[str, str]]:
    """The arguments and the environment of the ssh process. Without `argv`, it starts a shell."""
    assembly = load.with_workload_settings(target, load.existing(target))
    settings, node = assembly.settings, assembly.lab.node(name)
    if not assembly.lab.boots_agents:
        raise UsageError(f"{node.name} is a fake node, which runs no system")
    if (program := find_program("ssh")) is None:
        raise HostError("ssh is not installed", hint="Install OpenSSH's client.")
    condition = running.require_running(assembly).registrar.conditions().get(node.name)
    if not (condition and condition.is_in_use):
        hint = f"Run `devenv provision host {node.name} --image FILE`, or `devenv provision cluster`."
        raise UsageError(f"{node.name} has not been provisioned", hint=hint)
    key = ["-i", str(settings.ssh_key)] if settings.ssh_key.is_file() else []
    options = [*(f"-o{option}" for option in OPTIONS), *key, "-l", settings.image_username]
    address = _assigned_address(assembly, node) or _leased_address(assembly, node)
    return assembly.transport.enter([program, *options, "--", address, *argv], target.environ)


def _assigned_address(assembly: Assembly, node: Node) -> str:
    """From the host's network data, by preference on a network that has a route."""
    host = Placement.of(assembly.registrar).hosts.get(node.name)
    if not (host and (source := host["spec"].get("networkData"))):
        return ""
    secret = assembly.kubernetes.get("v1", "Secret", source["name"], host["metadata"]["namespace"]) or {"data": {}}
    data = yaml.safe_load(base64.b64decode(secret["data"].get("networkData", ""))) or {}
    networks = sorted(data.get("networks", []), key=lambda network: not network.get("routes"))
    return next((str(network["ip_address"]) for network in networks if "ip_address" in network), "")


def _leased_address(assembly: Assembly, node: Node) -> str:
    subnet = assembly.lab.external_subnets[0]
    if not assembly.lab.has_vms or node.index >= subnet.leases:
        raise UsageError(f"the lab does not know the address of {node.name}", hint="Run ssh yourself.")
    return str(subnet.first_lease + node.index)
