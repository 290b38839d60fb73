"""One simulated machine: its power, what it boots, and its faults."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field

from devenv.fake.config import NodeSpec
from devenv.fake.faults import Fault
from devenv.fake.kinds import FaultKind, KubeletState
from devenv.fake.state import AgentState, BootMode, BootTarget, NodeState

log = logging.getLogger(__name__)


@dataclass
class Node:
    spec: NodeSpec
    state: NodeState
    changed: Callable[[], None]
    run_agent: Callable[["Node", AgentState], Coroutine[None, None, None]]
    news: asyncio.Event = field(default_factory=asyncio.Event)  # Set to make the agent call Ironic soon.
    _agent_task: asyncio.Task[None] | None = None

    @property
    def boot_mode(self) -> BootMode:
        return self.state.boot_mode or ("Legacy" if self.spec.boot_mode == "legacy" else "UEFI")

    @property
    def secure_boot(self) -> bool:
        return self.spec.boot_mode == "UEFISecureBoot" if self.state.secure_boot is None else self.state.secure_boot

    @property
    def runs_its_image(self) -> bool:
        return self.state.powered and (self.state.has_image or self.state.runs_live_iso) and not self.state.agent

    @property
    def kubelet(self) -> KubeletState:
        if not self.runs_its_image:
            return "off"
        return "not-ready" if any(fault.kind is FaultKind.NODE_NOT_READY for fault in self.faults()) else "ready"

    def power_on(self) -> None:
        state = self.state
        if state.powered:
            return
        state.powered = True
        state.bios, state.pending_bios = state.bios | state.pending_bios, {}
        state.bios_version, state.pending_bios_version = state.pending_bios_version or state.bios_version, None
        device = self._boot_device()
        # Ironic boots an agent once, unless it is told otherwise, and a live ISO for good.
        is_lasting = state.boot_override != "Once"
        if state.boot_override == "Once":
            state.boot_target, state.boot_override = "None", "Disabled"
        image = {"Cd": state.media, "UefiHttp": state.http_boot_uri}.get(device)
        if device == "Pxe" or image:
            state.agent = AgentState(boot_image=image, may_be_another_system=is_lasting)
        log.info("%s: power on, booting from %s", self.spec.name, device)
        self.start_agent()
        self.changed()

    def power_off(self) -> None:
        if self.state.powered:
            log.info("%s: power off", self.spec.name)
            if self.runs_its_image:
                self.suffers(FaultKind.NODE_NOT_READY)
            self.stop_agent()
            self.state.powered, self.state.agent, self.state.runs_live_iso = False, None, False
            self.changed()

    def restart(self) -> None:
        self.power_off()
        self.power_on()

    def boot_without_agent(self, *, live: bool) -> None:
        log.info("%s: booted %s", self.spec.name, "a live ISO" if live else "its disk")
        self.state.agent, self.state.runs_live_iso = None, live
        self.changed()

    def take_hardware(self, spec: NodeSpec) -> None:
        """A volume or an array does not outlast the loss of a member."""
        self.spec, state = spec, self.state
        drives = {disk.path for disk in spec.disks}
        state.volumes = [volume for volume in state.volumes if drives >= set(volume.members)]
        devices = {*drives, *(volume.device for volume in state.volumes)}
        state.arrays = [array for array in state.arrays if devices >= set(array.members)]

    def start_agent(self) -> None:
        if self.state.agent:
            self._agent_task = asyncio.create_task(self.run_agent(self, self.state.agent))

    def stop_agent(self) -> None:
        if self._agent_task:
            self._agent_task.cancel()
            self._agent_task = None

    def faults(self) -> list[Fault]:
        return [fault for fault in self.state.faults.values() if fault.active]

    def add_fault(self, fault: Fault) -> None:
        self.state.faults[fault.kind] = fault
        self.changed()

    def clear_fault(self, kind: FaultKind) -> None:
        del self.state.faults[kind]
        if kind is FaultKind.AGENT_SILENT:
            self.news.set()
        self.changed()

    def suffers(self, kind: FaultKind) -> Fault | None:
        """The fault of that kind, if it is active. Each call uses up one of the fault's `times`."""
        fault = self.state.faults.get(kind)
        if not fault or not fault.active:
            return None
        log.info("%s: %s strikes", self.spec.name, kind)
        if fault.times:
            fault.times -= 1
            self.changed()
        return fault

    def _boot_device(self) -> BootTarget:
        if self.state.boot_override != "Disabled" and self.state.boot_target != "None":
            return self.state.boot_target
        # Ironic restarts a node after a firmware update without naming a device, and expects the agent back.
        if self.state.media or self.state.http_boot_uri:
            return "Cd" if self.state.media else "UefiHttp"
        return "Hdd" if self.state.has_image else "Pxe"
