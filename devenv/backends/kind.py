"""A kind cluster of one node. kind makes it; everything after that goes through the engine."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devenv.backends import commands
from devenv.backends.containers import Engine
from devenv.backends.containers.sockets import ADDRESS_VARIABLES, ROOTFUL
from devenv.backends.files import as_yaml
from devenv.backends.tools import Tool, pinned_version
from devenv.errors import HostError

NETWORK = "kind"
REGISTRY_FOLDER = "/etc/containerd/certs.d"


def configuration(ip_family: str) -> dict[str, Any]:
    return {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "networking": {"ipFamily": ip_family},
        "containerdConfigPatches": [
            f'[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{REGISTRY_FOLDER}"\n'
        ],
    }


def program_on_path(version: str) -> Tool:
    """For a version other than the pinned one."""
    found = commands.find_program("kind")
    if not found or f"v{version}" not in commands.run([found, "version"]).split():
        raise HostError(
            f"KIND_VERSION asks for kind {version}, which is not on your PATH; devenv fetches {pinned_version('kind')}",
            hint="Install that version, or unset KIND_VERSION.",
        )
    return Tool(Path(found), None)


def node_name(cluster: str) -> str:
    return f"{cluster}-control-plane"


@dataclass(frozen=True)
class Kind:
    engine: Engine
    name: str

    @property
    def node(self) -> str:
        return node_name(self.name)

    def state(self) -> dict[str, Any] | None:
        """The engine's word on the node, with `Running` and `Pid`."""
        from docker.errors import NotFound

        with self.engine.attempt(f"inspect the container {self.node}"), contextlib.suppress(NotFound):
            return dict(self.engine.api.inspect_container(self.node)["State"])
        return None

    def create(self, program: Path, image: str, config: Any, kubeconfig: Path, env: Mapping[str, str]) -> None:
        # A node that failed is retained, so that its log can be read.
        arguments = ["create", "cluster", "--retain", f"--image={image}", f"--kubeconfig={kubeconfig}", "--config=-"]
        self._call(program, arguments, env, as_yaml(config))

    def export(self, program: Path, kubeconfig: Path) -> None:
        self._call(program, ["export", "kubeconfig", f"--kubeconfig={kubeconfig}"], {})

    def start(self) -> None:
        with self.engine.attempt(f"start the container {self.node}"):
            self.engine.api.start(self.node)

    def remove(self) -> None:
        if self.state() is not None:
            with self.engine.attempt(f"remove the container {self.node}"):
                self.engine.api.remove_container(self.node, v=True, force=True)

    def run(self, *argv: str, stdin: str = "") -> str:
        return commands.run([*self.engine.cli, "exec", "--interactive", self.node, *argv], stdin=stdin, timeout=60)

    def trust_registry(self, registry: str) -> None:
        """Let the node pull from it over plain HTTP. The folder's name has colons, so it cannot be mounted."""
        script = 'mkdir -p "$0" && cat >"$0/hosts.toml"'
        # As the server, not as a host, since containerd cannot parse an IPv6 address in a table's name.
        hosts = f'server = "http://{registry}"\n[host]\n'
        self.run("sh", "-c", script, f"{REGISTRY_FOLDER}/{registry}", stdin=hosts)

    def log(self) -> str:
        return self.run("journalctl", "--no-pager", "--lines=5000")

    def _call(self, program: Path, arguments: list[str], env: Mapping[str, str], stdin: str = "") -> None:
        runtime, socket = self.engine.runtime, self.engine.socket
        env = {**env, "KIND_EXPERIMENTAL_PROVIDER": runtime}
        # Root's podman needs no socket, and can do more without one.
        if (socket, os.geteuid()) != (ROOTFUL["podman"], 0):
            env[ADDRESS_VARIABLES[runtime]] = f"unix://{socket}"
        commands.run([program, *arguments, f"--name={self.name}"], env=env, stdin=stdin, timeout=900)


def has_network(engine: Engine) -> bool:
    with engine.attempt("list the networks"):
        return any(network["Name"] == NETWORK for network in engine.api.networks())


def remove_network(engine: Engine) -> None:
    """Unless another cluster has come to use it."""
    with engine.attempt(f"remove the network {NETWORK}"):
        if has_network(engine) and not engine.api.containers(all=True, filters={"network": NETWORK}):
            engine.api.remove_network(NETWORK)
