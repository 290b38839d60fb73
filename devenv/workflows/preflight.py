"""Whether the host can carry the lab. Every problem is found in one look, without root or the network."""

import os
import shutil
from collections.abc import Iterator

import psutil

from devenv.backends import boot_images, machine, privileged
from devenv.core import Assembly, Finding
from devenv.errors import HostError
from devenv.model.lab import LabSpec

MIB = 2**20
# Ironic and Kubernetes, before any node. A cluster in a container needs more than three processes do.
BASE_MEMORY_MIB = {"embedded": 1024}
HOST_LAB_MEMORY_MIB = 3072
BASE_DISK_MIB, DISK_PER_VM_MIB = 512, 256


def findings(assembly: Assembly, *, boots_nodes: bool = True) -> list[Finding]:
    general = [_memory(assembly, boots_nodes), _disk(assembly), _privileges(assembly), *_virtualization(assembly)]
    return general + [finding for part in assembly.parts for finding in part.findings()]


def require_fit(assembly: Assembly, *, boots_nodes: bool) -> None:
    if problems := [finding.describe() for finding in findings(assembly, boots_nodes=boots_nodes) if not finding.ok]:
        raise HostError("\n  ".join(["this host is not fit for the lab:", *problems]), hint="Nothing was changed.")


def require_buildable(lab: LabSpec) -> None:
    if lab.boots_agents and lab.agent == "small" and not boot_images.can_build():
        raise HostError(
            "the small agent can only be built on Debian or Ubuntu, on x86_64", hint="Set DEVENV_AGENT=upstream."
        )


def _size(mebibytes: float) -> str:
    return f"{mebibytes / 1024:.1f} GiB"


def _memory(assembly: Assembly, boots_nodes: bool) -> Finding:
    """Against all the memory there is, since the lab itself may be what uses it now."""
    needed = BASE_MEMORY_MIB.get(assembly.settings.bootstrap_cluster, HOST_LAB_MEMORY_MIB)
    if assembly.lab.has_vms and boots_nodes and not assembly.settings.skip_apply_bmh:
        needed += sum(node.memory_mib for node in assembly.lab.nodes)
    found = (psutil.virtual_memory().total + psutil.swap_memory().total) / MIB
    remedy = "lower NUM_NODES or TARGET_NODE_MEMORY, or run `devenv up --platform fake`"
    return Finding("memory and swap", _size(found), _size(needed), remedy, found >= needed)


def _disk(assembly: Assembly) -> Finding:
    """Disks are sparse, so this is what the lab needs to come up, not what its nodes may come to hold."""
    needed = BASE_DISK_MIB + (DISK_PER_VM_MIB * len(assembly.lab.nodes) if assembly.lab.has_vms else 0)
    root = assembly.layout.root
    found = shutil.disk_usage(next(folder for folder in (root, *root.parents) if os.path.exists(folder))).free / MIB  # noqa: PTH110
    remedy = "free some space, or set WORKING_DIR to a folder on another disk"
    return Finding(f"free space for {root}", _size(found), _size(needed), remedy, found >= needed)


def _privileges(assembly: Assembly) -> Finding:
    way = privileged.way_to_root()
    ok = bool(way) or not assembly.provider.needs_root()
    return Finding("privileges", way or "neither", "root or sudo", "install sudo, or run devenv as root", ok)


def _virtualization(assembly: Assembly) -> Iterator[Finding]:
    if assembly.lab.has_vms:
        reason, demanded = machine.why_no_kvm(), assembly.settings.libvirt_domain_type == "kvm"
        found = f"emulation only, as {reason}" if reason else "KVM"
        remedy = "turn on virtualization in the firmware and run `sudo modprobe kvm`, or unset LIBVIRT_DOMAIN_TYPE"
        yield Finding("virtualization", found, "KVM" if demanded else "any", remedy, not (reason and demanded))
