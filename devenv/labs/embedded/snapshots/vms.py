"""The VMs' part of a snapshot: their definitions, root disks, firmware variables, TPMs, media and memory."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from devenv.backends import hypervisor
from devenv.backends.files import SECRET
from devenv.backends.hypervisor import Found, Hypervisor
from devenv.backends.snapshots.layers import Layers
from devenv.components.nodes.libvirt_objects import POOL
from devenv.engine import Change, Record, Together, Work, scope
from devenv.engine.modes import make_folder
from devenv.errors import DevenvError, UsageError
from devenv.labs.embedded import libvirtd
from devenv.labs.embedded.snapshots import definitions
from devenv.labs.embedded.snapshots.state import DATA_DISKS, LIBVIRT, OF_THE_SANDBOX, ROOT_DISKS
from devenv.labs.embedded.vms import EmbeddedVms
from devenv.model.nodes import Node
from devenv.model.snapshot import Snapshot, Vm

MEMORY = "memory"
AT_ONCE = 4


@dataclass
class VmStates:
    platform: EmbeddedVms
    layers: Layers

    def __post_init__(self) -> None:
        self._sandbox, self._nodes = self.platform.services.sandbox, self.platform.lab.nodes
        self._state, self._pool = self._sandbox.places.state, self.platform.layout.pool

    def save(self, working_folder: Path, to: Path) -> dict[str, Vm]:
        """The VMs are stopped meanwhile. If we are killed, whatever starts one next resumes it from its memory."""
        with hypervisor.connected(self.platform.uri) as libvirt:
            domains = libvirt.domains()
            with _stopped(libvirt, [domains[node.domain] for node in self._nodes]):
                vms = scope.in_parallel(lambda node: self._save(libvirt, domains[node.domain], node), self._nodes)
                self._copy_files(working_folder, to)
                make_folder(to / MEMORY)
                for node, vm in zip(self._nodes, vms, strict=True):
                    if vm.running:
                        (to / MEMORY / node.domain).hardlink_to(self._state / LIBVIRT / f"qemu/save/{node.domain}.save")
        return {node.domain: vm for node, vm in zip(self._nodes, vms, strict=True)}

    def save_idle(self, working_folder: Path, to: Path) -> dict[str, Vm]:
        """Several times quicker, for VMs whose disks are nearly empty and are not being written: QEMU runs on."""

        def save(node: Node) -> Vm:
            domain, memory = domains[node.domain], to / MEMORY / node.domain
            if domain.active:
                memory.touch(SECRET)  # Or it would be root's.
            running = libvirt.dump_memory(domain, memory) if domain.active else ""
            layer = self.layers.copy(self._pool / node.root_disk.volume)
            return Vm(definition=libvirt.definition(domain), running=running, layer=layer)

        make_folder(to / MEMORY)
        with hypervisor.connected(self.platform.uri) as libvirt:
            domains = libvirt.domains()
            vms = scope.in_parallel(save, self._nodes, AT_ONCE)
        self._copy_files(working_folder, to)
        return {node.domain: vm for node, vm in zip(self._nodes, vms, strict=True)}

    def require_one_file_system(self) -> None:
        root = self.platform.layout.root
        if self._pool.is_symlink() or (self._pool.exists() and self._pool.stat().st_dev != root.stat().st_dev):
            raise UsageError(f"snapshots need {self._pool} to be a plain folder on the file system of {root}")

    def foreign_parts(self, snapshot: Snapshot) -> Iterator[str]:
        for node, vm in self._saved(snapshot):
            for xml in filter(None, [vm.definition, vm.running]):
                yield from definitions.foreign_parts(xml, self.platform.objects.domain(node).xml)

    def stage_disks(self, snapshot: Snapshot, working_folder: Path) -> None:
        if snapshot.vms:
            self.require_one_file_system()
        make_folder(pool := working_folder / self._pool.name)
        scope.in_parallel(
            lambda it: self.layers.put_under(pool / it[0].root_disk.volume, it[1].layer), self._saved(snapshot)
        )

    def remove_all(self) -> None:
        with hypervisor.connected(self.platform.uri) as libvirt:
            scope.in_parallel(libvirt.remove_domain, libvirt.domains().values())

    def exchange(self, snapshot: Snapshot, working_folder: Path, sandbox: Path) -> None:
        """Put the staged files in place, and define the domains."""
        self._take_files()
        OF_THE_SANDBOX.exchange(self._state, sandbox)
        for disks in DATA_DISKS, ROOT_DISKS:
            disks.exchange(self.platform.layout.root, working_folder)
        with hypervisor.connected(self.platform.uri) as libvirt:
            for node, vm in self._saved(snapshot):
                with _or_else(f"{node.name} gets the lab's own definition, without what its BMC had set"):
                    libvirt.define_domain(self._relocated(node, vm.definition))

    def ensure_resumed(self, snapshot: Snapshot, sandbox: Path) -> Work:
        def resume(node: Node, vm: Vm) -> None:
            with _or_else(f"{node.name} boots anew"):
                libvirt.restore(sandbox / MEMORY / node.domain, self._relocated(node, vm.running))
                return
            libvirt.start(libvirt.domains()[node.domain])

        with hypervisor.connected(self.platform.uri) as libvirt:
            yield from (Record(libvirt.refresh_pool, pool) for pool in (POOL, libvirtd.MEDIA_POOL))
            running = [(node, vm) for node, vm in self._saved(snapshot) if vm.running]
            changes = (
                Change("update", f"the memory of {node.name}", partial(resume, node, vm)) for node, vm in running
            )
            yield Together(changes, AT_ONCE)

    def _save(self, libvirt: Hypervisor, domain: Found, node: Node) -> Vm:
        definition, running = libvirt.rewrite(domain, definitions.without_backing_files)
        return Vm(definition=definition, running=running, layer=self.layers.freeze(self._pool / node.root_disk.volume))

    def _copy_files(self, working_folder: Path, to: Path) -> None:
        DATA_DISKS.copy(self.platform.layout.root, working_folder)
        self._take_files()
        OF_THE_SANDBOX.copy(self._state, to)

    def _take_files(self) -> None:
        folders = (f"{LIBVIRT}/{name}" for name in ("qemu/nvram", "qemu/save", "swtpm", "images"))
        self._sandbox.take_files([*folders, "dnsmasq.leases"])

    def _saved(self, snapshot: Snapshot) -> list[tuple[Node, Vm]]:
        return [(node, snapshot.vms[node.domain]) for node in self._nodes if node.domain in snapshot.vms]

    def _relocated(self, node: Node, xml: str) -> str:
        return definitions.relocated(xml, self.platform.objects.domain(node).xml)


@contextlib.contextmanager
def _stopped(libvirt: Hypervisor, domains: list[Found]) -> Iterator[None]:
    running = [domain for domain in domains if domain.active]
    try:
        # All stop at one moment, however long the first ones take to write.
        scope.in_parallel(libvirt.hibernate, running, len(running) or 1)
        yield
    finally:
        scope.in_parallel(libvirt.start, [domain for domain in running if domain.hibernates], AT_ONCE)


@contextlib.contextmanager
def _or_else(consequence: str) -> Iterator[None]:
    """Another machine's QEMU or processor may refuse a saved VM, and would do so at every attempt."""
    try:
        yield
    except DevenvError as error:
        scope.notice(f"{consequence}, because {error.message}")
