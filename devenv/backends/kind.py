"""A kind cluster of one node. kind makes it; everything after that goes through the engine."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devenv.backends import commands
from devenv.backends.containers import Engine
from devenv.backends.files import as_yaml

NETWORK = "kind"
SECONDS_TO_CREATE = 900
REGISTRY_FOLDER = "/etc/containerd/certs.d"
REGISTRY_PATCH = f'[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{REGISTRY_FOLDER}"\n'


def configuration(ip_family: str, runtime: str) -> dict[str, Any]:
    # podman cannot publish a port on ::1, which is kind's choice for IPv6.
    api = {"apiServerAddress": "127.0.0.1"} if (ip_family, runtime) == ("ipv6", "podman") else {}
    return {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "networking": {"ipFamily": ip_family, **api},
        "containerdConfigPatches": [REGISTRY_PATCH],
    }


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
        return self.engine.state_of(self.node)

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
        # On podman, kind makes the node's /var apart from it, and labels that with the node's name.
        with self.engine.attempt(f"remove the volume of {self.node}"):
            for volume in self.engine.api.volumes(filters={"label": f"{self.node}=true"})["Volumes"] or []:
                self.engine.api.remove_volume(volume["Name"])

    def run(self, *argv: str) -> str:
        return commands.run([*self.engine.cli, "exec", self.node, *argv], timeout=60)

    def _call(self, program: Path, arguments: list[str], env: Mapping[str, str], stdin: str = "") -> None:
        env = {**env, **self.engine.variables, "KIND_EXPERIMENTAL_PROVIDER": self.engine.runtime}
        commands.run([program, *arguments, f"--name={self.name}"], env=env, stdin=stdin, timeout=SECONDS_TO_CREATE)


def has_network(engine: Engine) -> bool:
    with engine.attempt("list the networks"):
        return any(network["Name"] == NETWORK for network in engine.api.networks())


def remove_network(engine: Engine) -> None:
    """Remove kind's network, unless another cluster now uses it."""
    with engine.attempt(f"remove the network {NETWORK}"):
        if has_network(engine) and not engine.api.containers(all=True, filters={"network": NETWORK}):
            engine.api.remove_network(NETWORK)
