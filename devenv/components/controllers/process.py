"""A controller that runs as a plain process: its ports, its flags, and the script with which a user runs it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from devenv.backends.files import File
from devenv.model.controllers import ALL, BMO, CERTIFICATES, Controller


@dataclass(frozen=True)
class Ports:
    webhook: int
    health: int
    metrics: int

    @classmethod
    def of(cls, controller: Controller) -> "Ports":
        index = ALL.index(controller)
        return cls(9450 + index, 9460 + index, 9470 + index)


def flags(controller: Controller, ports: Ports, folder: Path) -> dict[str, str]:
    """Those that replace the manifest's."""
    common = {"webhook-port": str(ports.webhook), "health-addr": f"127.0.0.1:{ports.health}"}
    metrics = f"127.0.0.1:{ports.metrics}"
    if controller is BMO:
        return common | {"metrics-addr": metrics}
    return common | {"diagnostics-address": metrics, "webhook-cert-dir": str(folder / CERTIFICATES)}


def run_script(folder: Path, argv: Sequence[str | Path], environment: Mapping[str, str | Path]) -> File:
    program, *arguments = map(str, argv)
    lines = [
        "#!/bin/sh",
        "# Runs the controller against the lab. Arguments replace the program: run dlv debug . --",
        *(f"export {shlex.quote(f'{name}={value}')}" for name, value in environment.items()),
        f'[ "$#" -gt 0 ] || set -- {shlex.quote(program)}',
        f'exec "$@" {shlex.join(arguments)}\n',
    ]
    return File(folder / "run", "\n".join(lines), 0o700)
