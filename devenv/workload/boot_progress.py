"""How far a machine has come since it was switched on, as its serial console tells."""

import re
from dataclasses import dataclass

from devenv.core import Platform
from devenv.engine import logfiles
from devenv.model.nodes import Node

FAILED, SUCCEEDED = "kubeadm failed", "kubeadm succeeded"
BYTES_READ = 256 * 1024
LINES_QUOTED = 20
ESCAPES = re.compile(r"\x1b\[[0-9;?=]*[A-Za-z]")
OF_CLOUD_INIT = re.compile(r"cloud-init\[\d+\]: (.*)")
# The last line that matches one of these decides. A log holds earlier boots too, but each begins with the firmware.
SIGNS = {
    r"cloud-init\[\d+\]: DEVENV-KUBEADM-FAILED": FAILED,
    r"cloud-init\[\d+\]: DEVENV-KUBEADM-SUCCEEDED": SUCCEEDED,
    r"cloud-init\[\d+\]: \[([a-z][a-z/-]+)\] ": r"kubeadm \1",
    r"Cloud-init v\. \S+ running": "cloud-init",
    r"Starting ironic-python-agent": "agent",
    r"Linux has started|Linux version \d": "Linux",
    r"BdsDxe: |SeaBIOS|iPXE initialising|Booting from ": "firmware",
}


@dataclass(frozen=True)
class Progress:
    """`stage` is empty if the console tells nothing. `output` is the end of what cloud-init's commands have printed."""

    stage: str = ""
    output: tuple[str, ...] = ()

    @property
    def has_failed(self) -> bool:
        return self.stage == FAILED

    def quoted(self) -> str:
        return "\n".join(f"  {line[:400]}" for line in self.output)


def of_console(text: str) -> Progress:
    lines = ESCAPES.sub("", text).splitlines()
    for number, line in reversed(list(enumerate(lines))):
        for sign, stage in SIGNS.items():
            if found := re.search(sign, line):
                return Progress(found.expand(stage), _output(lines[:number]) if stage == FAILED else ())
    return Progress()


def of_node(platform: Platform, node: Node) -> Progress:
    log = platform.console_log(node)
    return of_console(logfiles.tail(log, BYTES_READ).decode(errors="replace")) if log else Progress()


def _output(lines: list[str]) -> tuple[str, ...]:
    printed: list[str] = []
    for found in filter(None, map(OF_CLOUD_INIT.search, lines)):
        printed = [] if found[1].startswith("Cloud-init v.") else [*printed[-LINES_QUOTED:], found[1]]
    return tuple(line for line in printed if line.strip())
