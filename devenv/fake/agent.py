"""What a booted agent does of its own accord: find its node in Ironic, report its hardware, and send heartbeats."""

import asyncio
import contextlib
import logging
import random
from dataclasses import dataclass
from http import HTTPStatus

from devenv.fake import boot_media, commands
from devenv.fake.config import SimulatorConfig
from devenv.fake.downloads import DownloadError, Downloads, OutOfReachError
from devenv.fake.faults import injected
from devenv.fake.inventory import inspection_report
from devenv.fake.ironic_client import CallFailedError, IronicClient
from devenv.fake.kinds import FaultKind
from devenv.fake.node import Node
from devenv.fake.state import AgentState, BootedSystem

log = logging.getLogger(__name__)

# Ironic keeps a node locked for a second after it powers it on, and for a moment after it sends a command.
POWER_ON_LOCK_SECONDS = 1.0
COMMAND_LOCK_SECONDS = 0.15
LONGEST_RETRY_SECONDS = 10
RESTORED_AGENTS_PER_SECOND = 10
HIDDEN_TOKEN = "******"


@dataclass
class Agent:
    node: Node
    state: AgentState
    config: SimulatorConfig
    ironic: IronicClient
    downloads: Downloads
    _last_failure: str = ""

    async def run(self) -> None:
        if not self.state.token:
            boot_seconds = random.uniform(self.config.min_boot_seconds, self.config.max_boot_seconds)
            await asyncio.sleep(max(boot_seconds, POWER_ON_LOCK_SECONDS))
            if (system := await self._booted_system()) != "agent":
                self.node.boot_without_agent(live=system == "live")
                return
        elif not (self.state.awaits_ironic or self.state.deployment):
            # Ironic may have tried an idle agent while the simulator was down, so all agents call, at random times.
            await self._rest(random.uniform(0, len(self.config.nodes) / RESTORED_AGENTS_PER_SECOND))
        while True:
            await commands.finish(self.node, self.state, self.downloads)
            await self._call_until_news()

    async def _booted_system(self) -> BootedSystem:
        if not self.state.may_be_another_system:
            return "agent"
        if self.state.boot_image:
            system = await boot_media.system_in_image(self.downloads, self.state.boot_image)
        else:
            mac = self.node.spec.nics[0].mac
            system = await boot_media.system_on_network(self.downloads, self.config.boot_url, mac)
        self.state.may_be_another_system = False
        return system

    async def _call_until_news(self) -> None:
        """Ironic accepts and then drops a heartbeat for a locked node, so it is repeated until Ironic calls back."""
        self.node.news.clear()
        pause = self._lock_seconds()
        await asyncio.sleep(pause)
        while not self.node.news.is_set():
            try:
                await self._call()
            except CallFailedError as error:
                self._log_once(str(error))
                pause = min(2 * pause, self._heartbeat_interval() if error.unwanted else LONGEST_RETRY_SECONDS)
                await self._rest(pause)
            else:
                interval = self._heartbeat_interval()
                pause = min(4 * pause, interval)
                await self._rest(pause)
                if not self.state.awaits_ironic:
                    await self._rest(interval - pause)

    async def _call(self) -> None:
        if self.node.suffers(FaultKind.AGENT_SILENT):
            raise CallFailedError(injected(FaultKind.AGENT_SILENT))
        if not (self.state.ironic_uuid and self.state.token):
            self.state.ironic_uuid, self.state.token = await self._look_up()
            self.node.changed()
        if self.state.inspection_due:
            await self._report_inspection()
        try:
            await self.ironic.heartbeat(self.state.ironic_uuid, self.node.spec.uuid, self.state.token)
        except CallFailedError as error:
            # After any failure Ironic forgets the token, and may yet wait for this agent instead of booting another.
            if error.status == HTTPStatus.BAD_REQUEST or (error.unwanted and self.state.has_failed):
                self.state.ironic_uuid = None
            raise

    async def _look_up(self) -> tuple[str, str]:
        found = await self.ironic.look_up([nic.mac for nic in self.node.spec.nics])
        token = found["config"]["agent_token"]
        if token == HIDDEN_TOKEN and self.state.token and not self.state.boot_image:
            token = self.state.token
        elif token == HIDDEN_TOKEN:
            if not self.state.boot_image:
                raise CallFailedError("Ironic has given this node's token to an earlier agent", HTTPStatus.NOT_FOUND)
            token = await self._token_in_image(self.state.boot_image)
        self.state.heartbeat_timeout = found["config"]["heartbeat_timeout"]
        self.state.allows_md5 = found["config"].get("agent_md5_checksum_enable", True)
        self.state.image_formats = found["config"].get("permitted_image_formats", self.state.image_formats)
        return found["node"]["uuid"], token

    async def _token_in_image(self, url: str) -> str:
        try:
            token = (await boot_media.boot_image(self.downloads, url)).token
        except (DownloadError, OutOfReachError) as error:
            raise CallFailedError(f"cannot read the boot image: {error}") from error
        if not token:
            raise CallFailedError(f"the boot image {url} holds no agent token", HTTPStatus.NOT_FOUND)
        return token

    async def _report_inspection(self) -> None:
        """A real agent's kernel command line says whether to inspect. We offer a report, which Ironic may refuse."""
        report = inspection_report(self.node)
        if any(fault.kind is FaultKind.INSPECT_FAILS for fault in self.node.faults()):
            report["error"] = injected(FaultKind.INSPECT_FAILS)
        try:
            await self.ironic.report_inspection(report)
        except CallFailedError as error:
            if not error.unwanted:
                raise
            # Ironic issues a token only once it is ready for the agent. With one from an image, we may be early.
            self.state.inspection_due = self.state.inspection_due and self.state.boot_image is not None
        else:
            log.info("%s: reported its hardware", self.node.spec.name)
            if report["error"]:
                self.node.suffers(FaultKind.INSPECT_FAILS)  # Only a report that was taken counts as one of its times.
            self.state.inspection_due = False
            self.node.changed()
            await asyncio.sleep(self._lock_seconds())

    def _lock_seconds(self) -> float:
        return COMMAND_LOCK_SECONDS + 4 * self.ironic.latency

    def _heartbeat_interval(self) -> float:
        if self.state.has_failed:
            return LONGEST_RETRY_SECONDS
        return self.state.heartbeat_timeout * random.uniform(0.3, 0.6)

    async def _rest(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.node.news.wait()

    def _log_once(self, failure: str) -> None:
        if failure != self._last_failure:
            log.info("%s: %s; will try again", self.node.spec.name, failure)
        self._last_failure = failure
