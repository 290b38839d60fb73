"""The agents' calls to Ironic, over one pool of connections."""

import ssl
import time
from http import HTTPStatus
from typing import Any

import aiohttp

from devenv.fake.config import SimulatorConfig

AGENT_VERSION = "13.0.0"
API_VERSION = {"X-OpenStack-Ironic-API-Version": "1.68"}
# Ironic answers on ten threads, and its other clients need some. It closes a connection that is idle for ten seconds.
CONNECTIONS = 4
KEEP_ALIVE_SECONDS = 5


class CallFailedError(Exception):
    """A call did not get through, or was refused."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.unwanted = status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND)


class IronicClient:
    def __init__(self, config: SimulatorConfig) -> None:
        self._url = config.ironic_url.rstrip("/").removesuffix("/v1")
        self._agent_url = config.agent_url
        self._certificate = config.certificate.read_text()
        tls = False if config.ironic_insecure else ssl.create_default_context(cafile=config.ironic_ca)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit_per_host=CONNECTIONS, keepalive_timeout=KEEP_ALIVE_SECONDS),
            # Ironic hands out a token only once, so giving up on a slow answer would lose the node.
            timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=300),
        )
        self.latency = 0.0  # A moving average, in seconds, of how long Ironic takes to answer.

    async def close(self) -> None:
        await self._session.close()

    async def look_up(self, macs: list[str]) -> Any:
        return await self._call("GET", "lookup", params={"addresses": ",".join(macs)}, headers=API_VERSION)

    async def report_inspection(self, report: dict[str, Any]) -> None:
        # Like the real agent, we name no version here. Ironic refuses this call in versions 1.2 to 1.83.
        await self._call("POST", "continue_inspection", json=report)

    async def heartbeat(self, ironic_uuid: str, system_uuid: str, token: str) -> None:
        body = {
            "callback_url": f"{self._agent_url}/{system_uuid}",
            "agent_token": token,
            "agent_version": AGENT_VERSION,
            "agent_verify_ca": self._certificate,
        }
        await self._call("POST", f"heartbeat/{ironic_uuid}", json=body, headers=API_VERSION)

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        started = time.monotonic()
        try:
            async with self._session.request(method, f"{self._url}/v1/{path}", **options) as reply:
                await reply.read()
                self.latency += (min(time.monotonic() - started, 5) - self.latency) / 4
                if not reply.ok:
                    raise CallFailedError(f"{path}: Ironic answered {reply.status} {reply.reason}", reply.status)
                return await reply.json() if method == "GET" else None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise CallFailedError(f"{path}: {error or 'no answer'}") from error
