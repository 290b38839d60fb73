"""VMs on the host's libvirt, with upstream's BMC emulators as containers."""

import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from devenv.backends import daemons, hypervisor, machine, privileged, security_modules
from devenv.backends.cache import fingerprint
from devenv.backends.containers import Container, Mount
from devenv.backends.files import File, ensure_folder, ensure_written
from devenv.components.nodes import bmc
from devenv.components.nodes.firmware import Firmware
from devenv.components.nodes.libvirt_objects import POOL, LibvirtObjects
from devenv.components.nodes.vms import Vms
from devenv.core import Check, Finding, Probe, Steps, kinds
from devenv.engine import Record, Step, Together, Work
from devenv.errors import UsageError
from devenv.labs.host.part import Image, Listener
from devenv.labs.host.platforms.base import HostPlatform
from devenv.model.nodes import REDFISH_PORT, Node

VBMC, SUSHY_TOOLS = "vbmc", "sushy-tools"
VBMC_HOME, SUSHY_HOME = "/root/.vbmc", "/root/sushy"
NVRAM = Path("/var/lib/libvirt/qemu/nvram")
# In memory, because after a restart the daemon would take its own old process id for a rival's.
VBMC_DAEMON = f"[default]\nconfig_dir = {VBMC_HOME}/conf\npid_file = /dev/shm/vbmcd.pid\n"


def _console_log(node: Node) -> Path:
    return Path(f"/var/log/libvirt/qemu/{node.domain}-serial0.log")


class HostVms(Vms, HostPlatform):
    @property
    def uri(self) -> str:
        return self.settings.libvirt_default_uri

    @cached_property
    def objects(self) -> LibvirtObjects:
        firmware = Firmware(self.layout.services / "firmware")
        return LibvirtObjects(self.lab, self.lab_id, _console_log, firmware, plain_bridges=self.network.plain_bridges)

    @property
    def _emulators(self) -> dict[str, Image]:
        sushy = Image("SUSHY_TOOLS", self.settings.sushy_tools_image)
        return {VBMC: Image("VBMC", self.settings.vbmc_image), SUSHY_TOOLS: sushy}

    def images(self) -> Iterator[Image]:
        yield from self._emulators.values()

    def listeners(self) -> Iterator[Listener]:
        yield Listener(SUSHY_TOOLS, self.lab.bmc_host, REDFISH_PORT)
        yield from (Listener(VBMC, node.bmc.host, node.bmc.port, "udp") for node in bmc.ipmi_nodes(self.lab))

    def findings(self) -> Iterator[Finding]:
        if self._socket.exists() and not os.access(self._socket, os.W_OK):
            error = machine.closed_socket("libvirt", self._socket)
            is_ours_to_open = privileged.way_to_root() is not None
            found = f"{error.message}; `up` will see to that" if is_ours_to_open else error.message
            yield Finding("libvirt", found, "access", error.hint, is_ours_to_open)

    def liveness_checks(self) -> Iterator[Check]:
        return self.network.checks()

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield Step(Steps.LIBVIRT, "configure", self._libvirt, (Steps.FOLDER, Steps.PACKAGES))
        needs = (Steps.BRIDGES, Steps.VMS, *(image.step for image in self._emulators.values()))
        yield Step(Steps.BMCS, "configure", self._bmcs, needs)

    def files(self) -> Iterator[File]:
        yield from (*super().files(), *self._vbmc_files(), *self._sushy_files())

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield bmc.check(self.transport, self.lab.nodes)

    def probes(self) -> Iterator[Probe]:
        for name, nodes in (VBMC, bmc.ipmi_nodes(self.lab)), (SUSHY_TOOLS, bmc.redfish_nodes(self.lab)):
            yield from (Probe(name, partial(bmc.pings, self.transport, node)) for node in nodes[:1])

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        for parent in self.layout.pool.parents:
            if parent.exists() and not parent.stat().st_mode & stat.S_IXOTH:
                yield f"QEMU's user may be unable to reach the disks, because {parent} is closed to others"

    def validate(self) -> None:
        super().validate()
        uri = urlsplit(self.uri)
        if uri.scheme not in ("qemu", "qemu+unix") or uri.netloc or uri.path != "/system":
            raise UsageError(
                f"LIBVIRT_DEFAULT_URI is {self.uri}, but a host lab needs this machine's system daemon",
                hint="Set it to qemu:///system, or use an embedded lab.",
            )
        self.runtime.refuse_foreign(*self._emulators)
        with hypervisor.connected(self.uri) as libvirt:
            list(self.objects.network_changes(libvirt))
            list(self.objects.surplus_domains(libvirt, libvirt.domains()))
            list(self.objects.pool_changes(libvirt, POOL, self.layout.pool))

    def root_work(self) -> Work:
        return daemons.ensure_libvirt_started(self.uri)

    def _libvirt(self) -> Work:
        yield from self.root_work()
        cache = str(self.settings.devenv_cache_dir)
        yield Record(self.ledger.claim, kinds.LIBVIRT, self.lab_id, {"uri": self.uri, "cache": cache})

    def ensure_vms(self) -> Work:
        firmware = self.objects.firmware
        yield from firmware.ensure_installed(self.settings.devenv_cache_dir)
        yield from ensure_folder(self.layout.pool)
        yield from security_modules.ensure_open_to_qemu([firmware.folder, self.layout.pool])
        # sushy-tools moves on to a new file when it switches Secure Boot, and libvirt removes only the last.
        for node in bmc.redfish_nodes(self.lab):
            for suffix in "fd", "secboot.fd", "nosecboot.fd":
                yield Record(self.ledger.claim, kinds.PATH, NVRAM / f"{node.domain}_VARS.{suffix}")
        yield from super().ensure_vms()

    def _vbmc_files(self) -> list[File]:
        daemon = File(bmc.vbmc_folder(self.lab).parent / "virtualbmc.conf", VBMC_DAEMON)
        return [daemon, *(bmc.vbmc_config(self.lab, node, self.uri) for node in bmc.ipmi_nodes(self.lab))]

    def _sushy_files(self) -> list[File]:
        config, *others = bmc.sushy_files(self.context, self.uri, Path(SUSHY_HOME), POOL, self.objects.firmware)
        # The host's other VMs are none of the lab's business.
        allowed = f"SUSHY_EMULATOR_ALLOWED_INSTANCES = {[node.uuid for node in self.lab.nodes]!r}\n"
        return [replace(config, text=config.text + allowed), *others]

    @property
    def _socket(self) -> Path:
        return Path(parse_qs(urlsplit(self.uri).query).get("socket", ["/var/run/libvirt/libvirt-sock"])[0])

    def _emulator(self, name: str, home: Mount, inputs: list[str]) -> Container:
        mounts = home, Mount(self._socket.parent, str(self._socket.parent))
        image = self.catalog.reference(self._emulators[name])
        return Container(name, image, mounts=mounts, host_network=True, restarts=True, revision=fingerprint(*inputs))

    def _bmcs(self) -> Work:
        lab, runtime = self.lab, self.runtime
        vbmc_folder, sushy_folder = bmc.vbmc_folder(lab), bmc.sushy_folder(lab)
        yield from bmc.ensure_no_surplus_configs(lab)
        yield from ensure_folder(vbmc_folder)
        yield from bmc.ensure_redfish_certificate(lab)
        vbmc_files, sushy_files = self._vbmc_files(), self._sushy_files()
        yield from ensure_written([*vbmc_files, *sushy_files])
        containers = (
            self._emulator(VBMC, Mount(vbmc_folder.parent, VBMC_HOME), [file.text for file in vbmc_files]),
            self._emulator(SUSHY_TOOLS, Mount(sushy_folder, SUSHY_HOME), [file.text for file in sushy_files]),
        )
        yield Together(change for container in containers for change in runtime.ensure_running(container))
        yield bmc.all_answer(
            self.transport, lab.nodes, runtime.wait, lambda node: (SUSHY_TOOLS if node.bmc.is_redfish else VBMC,)
        )
