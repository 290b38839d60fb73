"""Whether the host can carry the lab. Every problem is found in one look, without root or the network."""

import contextlib
import math
import os
import platform
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from devenv.backends import machine, packages, privileged, security_modules
from devenv.components import prepare
from devenv.core import Assembly, Finding
from devenv.errors import HostError

MIB = 2**20
DENIALS_SHOWN = 10
# Ironic and Kubernetes, before any node. A cluster in a container needs more than three processes do.
BASE_MEMORY_MIB = {"embedded": 1024}
HOST_LAB_MEMORY_MIB = 3072
BASE_DISK_MIB, DISK_PER_VM_MIB = 512, 256
SPARE_DISK_MIB = 32  # A lab that has everything still writes its databases and logs.


def findings(assembly: Assembly, *, boots_nodes: bool = True) -> list[Finding]:
    general = [_memory(assembly, boots_nodes), _disk(assembly), _privileges(assembly), *_virtualization(assembly)]
    return general + [finding for part in assembly.parts for finding in part.findings()]


def require_fit(assembly: Assembly, *, boots_nodes: bool) -> None:
    if problems := [finding.describe() for finding in findings(assembly, boots_nodes=boots_nodes) if not finding.ok]:
        raise HostError("\n  ".join(["this host is not fit for the lab:", *problems]), hint="Nothing was changed.")


def get_root_to_install(assembly: Assembly, missing: Sequence[str]) -> None:
    if _may_install(assembly):
        with contextlib.suppress(HostError):
            privileged.start()
            return
    raise HostError(
        f"the lab needs packages that only root can install: {', '.join(missing)}",
        hint=f"Ask an administrator to run `{packages.command_for(missing)}`.",
    )


def of_the_system(assembly: Assembly) -> Iterator[Finding]:
    """What only `doctor` tells, since `up` has its own words for it or no need of it."""
    processor = platform.machine()
    yield Finding("processor", processor, "x86_64", "use another machine", processor == "x86_64")
    yield _packages(assembly)
    if module := security_modules.active():
        yield Finding(module, _denials(), "", "", True)


def _may_install(assembly: Assembly) -> bool:
    return bool(privileged.way_to_root()) and (os.geteuid() == 0 or not assembly.settings.devenv_rootless)


def _packages(assembly: Assembly) -> Finding:
    try:
        missing = packages.missing_packages(prepare.sections_of(assembly))
    except HostError as error:
        return Finding("packages", f"that {error.message}", "them all", "install it yourself", False)
    if not missing:
        return Finding("packages", "all there", "them all", "", True)
    remedy = f"an administrator can run `{packages.command_for(missing)}`"
    if _may_install(assembly):
        return Finding(
            "packages", f"some are missing; `up` installs them with sudo, or {remedy}", "them all", remedy, True
        )
    return Finding("packages", "some missing", "them all", remedy, False)


def _denials() -> str:
    if (denials := security_modules.recent_denials()) is None:
        return "it is on, but you may not read what it has denied; root and the group adm may"
    if not denials:
        return "it has denied nothing in the last hour"
    return "\n  ".join(["in the last hour it has denied this, to the lab or to others:", *denials[-DENIALS_SHOWN:]])


def _amount(subject: str, found: float, needed: float, remedy: str) -> Finding:
    """Both are in MiB, and are shown so if GiB would not tell them apart."""
    texts = [f"{size / 1024:.1f} GiB" for size in (found, needed)]
    if texts[0] == texts[1] or needed < 100:
        texts[1] = f"{math.ceil(needed)} MiB"
        texts[0] = f"{math.floor(found)} MiB" if found < needed + 1024 else texts[0]
    return Finding(subject, texts[0], texts[1], remedy, found >= needed)


def _memory(assembly: Assembly, boots_nodes: bool) -> Finding:
    """Against all the memory there is, since the lab itself may be what uses it now."""
    needed = BASE_MEMORY_MIB.get(assembly.settings.bootstrap_cluster, HOST_LAB_MEMORY_MIB)
    if assembly.lab.has_vms and boots_nodes and not assembly.settings.skip_apply_bmh:
        needed += sum(node.memory_mib for node in assembly.lab.nodes)
    found = (psutil.virtual_memory().total + psutil.swap_memory().total) / MIB
    remedy = "lower NUM_NODES or TARGET_NODE_MEMORY, or run `devenv up --platform fake`"
    return _amount("memory and swap", found, needed, remedy)


def _disk(assembly: Assembly) -> Finding:
    """What is still to be made. Disks are sparse, so what the nodes may come to hold does not count."""
    layout, root = assembly.layout, assembly.layout.root
    vms = assembly.lab.nodes if assembly.lab.has_vms else ()
    needed = DISK_PER_VM_MIB * sum(not os.path.exists(layout.pool / vm.root_disk.volume) for vm in vms)  # noqa: PTH110
    is_launched = os.path.exists(layout.kubeconfig)  # noqa: PTH110
    needed += SPARE_DISK_MIB if is_launched else max(SPARE_DISK_MIB, BASE_DISK_MIB - _used_mib(layout.services))
    found = shutil.disk_usage(next(folder for folder in (root, *root.parents) if os.path.exists(folder))).free / MIB  # noqa: PTH110
    remedy = "free some space, or set WORKING_DIR to a folder on another disk"
    return _amount(f"free space for {root}", found, needed, remedy)


def _used_mib(folder: Path) -> int:
    blocks = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # The services go on writing and removing.
                blocks += Path(parent, name).lstat().st_blocks
    return blocks * 512 // MIB


def _privileges(assembly: Assembly) -> Finding:
    rootless, obstacle = assembly.context.privileges.rootless, assembly.context.privileges.obstacle
    if rootless and obstacle:
        return Finding("privileges", f"that {obstacle}", "a way without root", "unset DEVENV_ROOTLESS", False)
    if rootless:
        return Finding("privileges", "none are needed, as the lab is rootless", "none", "", True)
    way = privileged.way_to_root()
    ok = bool(way) or not assembly.provider.needs_root()
    found = (way or "neither") + (f", and {obstacle}" if obstacle else "")
    return Finding("privileges", found, "root or sudo", "install sudo, or run devenv as root", ok)


def _virtualization(assembly: Assembly) -> Iterator[Finding]:
    if assembly.lab.has_vms:
        reason = machine.why_no_kvm(rootless=assembly.context.privileges.rootless)
        demanded = assembly.settings.libvirt_domain_type == "kvm"
        found = f"emulation only, as {reason}" if reason else "KVM"
        remedy = "turn on virtualization in the firmware and run `sudo modprobe kvm`, or unset LIBVIRT_DOMAIN_TYPE"
        yield Finding("virtualization", found, "KVM" if demanded else "any", remedy, not (reason and demanded))
