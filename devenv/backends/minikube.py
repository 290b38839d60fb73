"""minikube's command line, for the profile that it and upstream use by default."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from devenv.backends import commands

PROFILE = "minikube"
QUIET = {"MINIKUBE_WANTUPDATENOTIFICATION": "false", "MINIKUBE_IN_STYLE": "false"}
SECONDS_TO_START = 900


def home(variables: Mapping[str, str], users_home: Path) -> Path:
    folder = Path(variables.get("MINIKUBE_HOME") or users_home).absolute()
    return folder if folder.name == ".minikube" else folder / ".minikube"


def start_arguments(driver: str, libvirt_uri: str, base_image: str | None) -> list[str]:
    arguments = [f"--driver={driver}", "--memory=4096", "--container-runtime=containerd"]
    arguments += ["--embed-certs", "--interactive=false"]
    if driver == "kvm2":
        arguments.append(f"--kvm-qemu-uri={libvirt_uri}")
    elif base_image:
        arguments.append(f"--base-image={base_image}")
    return arguments if os.geteuid() else [*arguments, "--force"]  # Without that, minikube refuses to run as root.


@dataclass(frozen=True)
class Minikube:
    """`env` has MINIKUBE_HOME and KUBECONFIG, and leads to the engine or to libvirt."""

    program: Path
    env: Mapping[str, str]

    @property
    def exists(self) -> bool:
        return Path(self.env["MINIKUBE_HOME"], "profiles", PROFILE, "config.json").exists()

    def start(self, arguments: Sequence[str]) -> None:
        self._call("start", *arguments, timeout=SECONDS_TO_START)

    def stop(self) -> None:
        self._call("stop")

    def delete(self) -> None:
        self._call("delete")

    def run(self, *argv: str) -> str:
        return self._call("ssh", "--", f"sudo {shlex.join(argv)}", timeout=60).replace("\r\n", "\n")

    def _call(self, verb: str, *arguments: str, timeout: float = 300) -> str:
        argv: commands.Argv = [self.program, verb, f"--profile={PROFILE}", *arguments]
        return commands.run(argv, env={**QUIET, **self.env}, timeout=timeout)
