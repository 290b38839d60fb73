"""Nodes that are libvirt VMs, on the lab's own daemon or the host's."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import hypervisor, machine
from devenv.backends.files import File, ensure_folder
from devenv.components.images import boot_files
from devenv.components.nodes.disks import Disks, holds_a_system
from devenv.components.nodes.libvirt_objects import POOL, LibvirtObjects
from devenv.core import Check, Platform, Steps
from devenv.engine import Change, NotYetError, Step, Together, Work
from devenv.errors import HostError
from devenv.model.nodes import Node


class Vms(Platform):
    """A subclass adds the steps `libvirt`, `links` and `bmcs`."""

    @property
    @abstractmethod
    def uri(self) -> str:
        """The address of the libvirt daemon."""

    @property
    @abstractmethod
    def objects(self) -> LibvirtObjects: ...

    @cached_property
    def disks(self) -> Disks:
        return Disks(self.lab, self.ledger)

    @property
    def nodes_in_flight(self) -> int:
        """Emulated guests that outnumber the cores spend their share on timer ticks, and all finish later."""
        return max(2, os.cpu_count() or 1) * (4 if self.lab.domain_type == "kvm" else 1)

    seconds_for_an_agent = 900

    def packages(self) -> Iterator[str]:
        yield from ("lab", "vms", "bindings", "boot")
        if any(node.hardware.vm_tpm_emulator for node in self.lab.nodes):
            yield "tpm"

    def validate(self) -> None:
        wanted = {node.hardware.vm_scsi_model for node in self.lab.nodes if node.hardware.vm_disk_bus == "scsi"}
        if "lsilogic" in wanted and not machine.qemu_may_have("lsi53c895a"):
            raise HostError("this machine's QEMU was built without lsilogic", hint="Set VM_SCSI_MODEL=virtio-scsi.")

    def steps(self) -> Iterator[Step]:
        yield from boot_files.image_steps(self.context)
        yield Step(Steps.NETWORKS, "configure", self._ensure_networks, (Steps.LIBVIRT, Steps.LINKS))
        yield Step(Steps.VMS, "configure", self.ensure_vms, (Steps.LIBVIRT, Steps.DISK_IMAGES))

    def files(self) -> Iterator[File]:
        return self.objects.files()

    def checks(self) -> Iterator[Check]:
        yield Check("libvirt's networks are active", self._networks_are_active)
        yield Check("every node has its VM and NICs", self._domains_exist)

    def warnings(self) -> Iterator[str]:
        rootless = self.context.privileges.rootless
        if self.settings.libvirt_domain_type is None and (reason := machine.why_no_kvm(rootless=rootless)):
            yield f"KVM does not work here ({reason}), so the VMs run in software emulation, which is slow"
        yield from boot_files.image_warnings(self.context)

    def power(self) -> dict[str, str]:
        with hypervisor.connected(self.uri) as libvirt:
            power = libvirt.power()
        return {node.name: power[node.domain] for node in self.lab.nodes if node.domain in power}

    def ensure_systems_on(self) -> Work:
        with hypervisor.connected(self.uri) as libvirt:
            domains = libvirt.domains()
            for node in self.lab.nodes:
                if (domain := domains.get(node.domain)) and not domain.active and self.may_hold_a_system(node):
                    yield Change("update", f"domain {node.domain}, to run", partial(libvirt.start, domain))

    def console_log(self, node: Node) -> Path:
        return self.objects.console_log(node)

    def console_command(self, node: Node) -> list[str]:
        return ["virsh", "--connect", self.uri, "console", node.domain]

    def may_hold_a_system(self, node: Node) -> bool:
        return holds_a_system(self.layout.pool / node.root_disk.volume)

    def destructive_changes(self) -> Iterator[str]:
        return self.disks.destructive_changes()

    def _ensure_networks(self) -> Work:
        with hypervisor.connected(self.uri) as libvirt:
            yield from self.objects.network_changes(libvirt)

    def ensure_vms(self) -> Work:
        pool = self.layout.pool
        with hypervisor.connected(self.uri) as libvirt:
            existing = libvirt.domains()
            yield from self.objects.surplus_domains(libvirt, existing)
            yield from ensure_folder(pool)
            yield from self.objects.pool_changes(libvirt, POOL, pool)
            # Domains first: one that is defined anew is stopped, and so lets go of a disk that is to be replaced.
            yield Together(list(self.objects.domain_changes(libvirt, existing, self._is_in_use)), limit=4)
            yield from self.disks.work(libvirt)

    def _is_in_use(self, node: Node) -> bool:
        return not self.disks.is_replaced(node.disks) and self.may_hold_a_system(node)

    def _networks_are_active(self) -> None:
        with hypervisor.connected(self.uri) as libvirt:
            active = {name for name, found in libvirt.networks().items() if found.active}
        if missing := [network.name for network in self.lab.networks if network.name not in active]:
            raise NotYetError(f"not active: {', '.join(missing)}")

    def _domains_exist(self) -> None:
        with hypervisor.connected(self.uri) as libvirt:
            domains = libvirt.domains()
        for node in self.lab.nodes:
            if node.domain not in domains:
                raise NotYetError(f"there is no domain {node.domain}")
            if missing := [nic.mac for nic in node.nics if nic.mac not in domains[node.domain].macs]:
                raise NotYetError(f"{node.domain} has no NIC {', '.join(missing)}")
