"""Whether a lab's sandbox is rootless, or is made by root."""

import os

from devenv.backends import machine, privileged
from devenv.backends.sandbox import why_no_user_namespaces
from devenv.config import Settings
from devenv.core import kinds
from devenv.core.context import Privileges, lab_id_of
from devenv.engine import Ledger


def choose(settings: Settings, ledger: Ledger) -> Privileges:
    if settings.bootstrap_cluster != "embedded":
        return Privileges(rootless=False)
    if (made := ledger.details(kinds.SANDBOX, lab_id_of(ledger.folder))) is not None:
        return Privileges(rootless=made.get("rootless", False))
    if settings.devenv_rootless is False or (settings.devenv_rootless is None and os.geteuid() == 0):
        return Privileges(rootless=False)
    has_vms = settings.nodes_platform == "libvirt"
    obstacle = _obstacle(has_vms)
    if settings.devenv_rootless:
        return Privileges(rootless=True, obstacle=obstacle)
    if not obstacle and has_vms and _sudo_would_give_kvm(settings):
        obstacle = f"you may not open {machine.KVM}"
    return Privileges(rootless=not obstacle, obstacle=obstacle)


def _obstacle(has_vms: bool) -> str:
    if reason := why_no_user_namespaces():
        return f"this machine forbids user namespaces ({reason})"
    return f"you may not open {machine.TUN}" if has_vms and not machine.may_open(machine.TUN) else ""


def _sudo_would_give_kvm(settings: Settings) -> bool:
    is_closed = not machine.why_no_kvm() and not machine.may_open(machine.KVM)
    return is_closed and settings.libvirt_domain_type != "qemu" and privileged.may_sudo()
