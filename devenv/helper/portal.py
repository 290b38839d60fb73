"""Lets devenv, which stays outside, act inside a sandbox: a JSON line in, a JSON line out, on a Unix socket."""

import asyncio
import contextlib
import json
import subprocess
from typing import Any

from devenv.helper import links, linux
from devenv.helper.places import Places
from devenv.helper.relay import relay_to


def main(request: dict[str, Any]) -> None:
    links.converge({"lo": {"kind": "loopback"}})
    asyncio.run(Portal(Places(request["sandbox"]), request["uid"], request["gid"]).serve())


class Portal:
    def __init__(self, places: Places, uid: int, gid: int) -> None:
        self._places = places
        self._user: dict[str, Any] = {"user": uid, "group": gid, "extra_groups": linux.groups_of(uid, gid)}
        self._exposed: set[str] = set()

    async def serve(self) -> None:
        server = await asyncio.start_unix_server(self._answer, self._places.portal_socket, limit=2**24)
        self._places.portal_socket.chmod(0o777)  # The folder keeps others out.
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
            case "links":
                return await asyncio.to_thread(links.main, request)
            case "run":
                return await asyncio.to_thread(self._run, **request)
            case "expose":
                return await self._expose(**request)
            case unknown:
                raise ValueError(f"unknown operation: {unknown}")

    def _run(self, argv: list[str], env: dict[str, str], timeout: float) -> tuple[int, str, str]:
        done = subprocess.run(argv, env=env, timeout=timeout, capture_output=True, errors="replace", **self._user)
        return done.returncode, done.stdout, done.stderr

    async def _expose(self, host: str, port: int) -> str:
        """A Unix socket that leads to a TCP address of the lab."""
        path = self._places.run / f"{host.replace(':', '')[-15:]}-{int(port)}.sock".replace("/", "")
        if path.name not in self._exposed:
            await asyncio.start_unix_server(relay_to(host, port), path)
            path.chmod(0o777)
            self._exposed.add(path.name)
        return str(path)
