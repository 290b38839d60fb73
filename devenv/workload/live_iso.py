"""Whether nodes can boot an ISO. Ironic calls a node deployed once it is switched on, and would never tell."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from devenv.backends import iso
from devenv.engine import scope
from devenv.errors import UsageError
from devenv.model.hosts import BOOT_INTERFACES
from devenv.model.lab import LabSpec
from devenv.model.nodes import Node


def refuse_unbootable(lab: LabSpec, name: str, image: Path, nodes: Sequence[Node]) -> None:
    """Fake nodes run nothing, so for them this is only a notice."""
    if lab.settings.nodes_platform != "fake":
        for mismatch in _mismatches(name, image, nodes):
            raise UsageError(mismatch, hint="Use an ISO that this firmware can boot, or a node of another BOOT_MODE.")


def tell_of_live_boot(name: str, image: Path, nodes: Sequence[Node]) -> None:
    scope.notice(f"{name} boots live: nothing is written to the disk, and it gets no config drive, user or SSH key")
    for mismatch in _mismatches(name, image, nodes):
        scope.notice(f"a real machine would not start: {mismatch}")
    if over_ipxe := [node.name for node in nodes if BOOT_INTERFACES[node.bmc.driver] == "ipxe"]:
        scope.notice(
            f"{over_ipxe[0]} boots it through iPXE, and cannot read it once the kernel runs, which many ISOs need; "
            "BMC_DRIVER=redfish-virtualmedia gives a node a real CD"
        )


def _mismatches(name: str, image: Path, nodes: Sequence[Node]) -> Iterator[str]:
    offered = iso.firmware_of(image)
    for firmware, node in {"UEFI" if node.is_uefi else "BIOS": node for node in reversed(nodes)}.items():
        if firmware not in offered:
            yield f"{node.name} has {firmware} firmware, and the ISO {name} has no boot image for that"
