"""`env` and `exec`: the lab's variables, and a command that runs with them inside the lab."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from devenv import config
from devenv.backends.clusterctl import OFFLINE
from devenv.core import Assembly, facts
from devenv.core.parts import tool_folders
from devenv.model.lab import DEFAULT_MEMORY_MIB
from devenv.workflows import clients, load
from devenv.workflows.target import Target


def env(target: Target) -> dict[str, str]:
    """Those of the running lab, unless the caller describes another."""
    if facts.is_up(facts.read_ledger(target.state_folder)) and not (target.config_file or target.flags):
        return variables(load.existing(target))
    assembly, resolved = load.wanted(target)
    target.reporter.warn(resolved.notices)
    return variables(assembly)


def variables(assembly: Assembly) -> dict[str, str]:
    layout, credentials = assembly.layout, assembly.credentials
    more = {"KUBECONFIG": str(assembly.kubernetes.kubeconfig), "OS_CLIENT_CONFIG_FILE": str(layout.clouds)}
    if credentials.are_saved:
        more |= {"IRONIC_USERNAME": credentials.username, "IRONIC_PASSWORD": credentials.password}
    more |= assembly.lab.train.variables()
    more["TARGET_NODE_MEMORY"] = str(assembly.settings.target_node_memory or DEFAULT_MEMORY_MIB[assembly.lab.agent])
    for part in assembly.parts:
        more |= part.variables()
    return config.exports(assembly.settings, more)


def command(target: Target, argv: Sequence[str]) -> tuple[Sequence[str], Mapping[str, str]]:
    """The arguments and the environment of a process that runs `argv` in the lab."""
    assembly = load.existing(target)
    return inside(target, assembly, argv, variables(assembly))


def inside(
    target: Target, assembly: Assembly, argv: Sequence[str], more: Mapping[str, str], first: Sequence[Path] = ()
) -> tuple[Sequence[str], Mapping[str, str]]:
    """As `command`, with `more` in place of the lab's variables, and the folders `first` at the head of PATH."""
    inner = {**target.environ, "KUBECONFIG": str(assembly.kubernetes.kubeconfig), **more}
    for part in assembly.parts:
        inner |= part.inner_variables()
    rest = assembly.provider.search_path(inner.get("PATH", os.defpath))
    path = os.pathsep.join([*map(str, first), *tool_folders(assembly.parts), rest])
    path = os.pathsep.join([path, *clients.folders_for(target, assembly.lab, argv, path)])
    return assembly.transport.enter(argv, OFFLINE | inner | {"PATH": path})
