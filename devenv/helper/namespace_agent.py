"""Lets devenv, which stays outside, act inside a sandbox: a JSON line in, a JSON line out, on a Unix socket."""

import asyncio
import contextlib
import json
import subprocess
from pathlib import Path
from typing import Any

from devenv.helper import links, linux
from devenv.helper.places import Places
from devenv.helper.relay import Handler, relay_to


def main(request: dict[str, Any]) -> None:
    links.converge({"lo": {"kind": "loopback"}})
    asyncio.run(NamespaceAgent(Places(request["sandbox"]), request["uid"], request["gid"]).serve())


class NamespaceAgent:
    def __init__(self, places: Places, uid: int, gid: int) -> None:
        self._places = places
        self._user: dict[str, Any] = {"user": uid, "group": gid, "extra_groups": linux.groups_of(uid, gid)}

    async def serve(self) -> None:
        for host, port in self._places.exposed():  # The ports that the previous agent exposed.
            await self._expose(host, port)
        server = await self._listen(self._answer, self._places.agent_socket)
        await server.serve_forever()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            try:
                reply = {"result": await self._perform(json.loads(await reader.readline()))}
            except Exception as error:
                reply = {"error": str(error) or repr(error)}
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()

    async def _perform(self, request: dict[str, Any]) -> Any:
        match request.pop("operation"):
            case "ping":
                return True
            case "read":
                return self._read(**request)
            case "links":
                return await asyncio.to_thread(links.main, request)
            case "run":
                return await asyncio.to_thread(self._run, **request)
            case "expose":
                return await self._expose(**request)
            case unknown:
                raise ValueError(f"unknown operation: {unknown}")

    def _run(self, argv: list[str], env: dict[str, str], cwd: str, timeout: float) -> tuple[int, str, str]:
        done = subprocess.run(
            argv, env=env, cwd=cwd, timeout=timeout, capture_output=True, errors="replace", **self._user
        )
        return done.returncode, done.stdout, done.stderr

    def _read(self, folder: str) -> dict[str, str]:
        paths = [path.resolve() for path in (self._places.state / folder).iterdir()]
        return {path.name: path.read_text() for path in paths if path.is_relative_to(self._places.state.resolve())}

    async def _expose(self, host: str, port: int) -> None:
        await self._listen(relay_to(host, port), self._places.socket_to(host, port))

    async def _listen(self, handler: Handler, path: Path) -> asyncio.Server:
        path.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(handler, path, limit=2**24)
        path.chmod(0o777)  # The folder keeps others out.
        return server
