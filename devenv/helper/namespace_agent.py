"""Lets devenv, which stays outside, act inside a sandbox: a JSON line in, a JSON line out, on a Unix socket."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from devenv.helper import links, linux
from devenv.helper.places import Places
from devenv.helper.relay import Handler, relay_to

# A thread stops only when the call that it is in has ended.
SECONDS_FOR_A_WRITE = 0.02


def main(request: dict[str, Any]) -> None:
    links.converge({"lo": {"kind": "loopback"}})
    asyncio.run(NamespaceAgent(Places.of(request), request["uid"], request["gid"]).serve())


class NamespaceAgent:
    def __init__(self, places: Places, uid: int, gid: int) -> None:
        self._places = places
        self._user: dict[str, Any] = {"user": uid, "group": gid, "extra_groups": linux.groups_of(uid, gid)}
        if places.home:  # There the user is root.
            self._user = {"user": 0, "group": 0}

    async def serve(self) -> None:
        for host, port in self._places.exposed():  # The ports that the previous agent exposed.
            await self._expose(host, port)
        server = await self._listen(self._answer, self._places.agent_socket)
        await server.serve_forever()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError), contextlib.ExitStack() as undo:
            try:
                reply = {"result": await self._perform(json.loads(await reader.readline()), undo)}
            except Exception as error:
                reply = {"error": str(error) or repr(error)}
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()
            await reader.read()  # What is to be undone lasts until the caller hangs up.

    async def _perform(self, request: dict[str, Any], undo: contextlib.ExitStack) -> Any:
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
            case "give":
                return self._give(**request)
            case "pause":
                return await _pause(request["groups"], undo)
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

    def _give(self, paths: list[str]) -> None:
        state = self._places.state.resolve()
        for top in ((state / path).resolve() for path in paths):
            for path in [top, *top.rglob("*")] if top.is_relative_to(state) and top.exists() else ():
                os.chown(path, self._user["user"], self._user["group"], follow_symlinks=False)

    async def _expose(self, host: str, port: int) -> None:
        await self._listen(relay_to(host, port), self._places.socket_to(host, port))

    async def _listen(self, handler: Handler, path: Path) -> asyncio.Server:
        path.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(handler, path, limit=2**24)
        path.chmod(0o777)  # The folder keeps others out.
        return server


async def _pause(groups: list[int], undo: contextlib.ExitStack) -> None:
    def send(group: int, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, number)

    for group in groups:
        undo.callback(send, group, signal.SIGCONT)
        send(group, signal.SIGSTOP)
    await asyncio.sleep(SECONDS_FOR_A_WRITE)
