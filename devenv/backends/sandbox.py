"""A lab's private namespaces, and ways to act inside them from outside."""

import contextlib
import functools
import json
import os
import socket
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from devenv.backends import commands, privileged
from devenv.backends.commands import SYSTEM_PATH, Argv, CommandError
from devenv.backends.files import SECRET, File
from devenv.engine import Change, NotYetError, scope
from devenv.engine.modes import umask
from devenv.errors import DevenvError
from devenv.helper.command import HELPER
from devenv.helper.places import Places

CLEAN_ENVIRONMENT = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8"}


@functools.cache
def why_no_user_namespaces() -> str | None:
    try:
        commands.run([*HELPER, "trial"], stdin="{}", timeout=120)
    except CommandError as error:
        return error.output.strip().splitlines()[-1]
    return None


class Sandbox:
    def __init__(self, name: str, home: Path | None = None) -> None:
        """With a `home` for its files, the sandbox is rootless."""
        self.name, self.is_rootless = name, home is not None
        self.places = Places(name, home)

    @property
    def address(self) -> dict[str, Any]:
        """The fields that name the sandbox and its user in every request to the helper."""
        home = {"home": str(self.places.home)} if self.is_rootless else {}
        return {"sandbox": self.name, "uid": os.getuid(), "gid": os.getgid(), **home}

    @property
    def running(self) -> bool:
        return self.places.init_pid() is not None

    @property
    def exists(self) -> bool:
        return self.places.run.exists() or self.places.state.exists()

    def start(self, log: Path) -> None:
        log.touch()
        if notice := self._call("start", log=str(log)):
            scope.notice(notice)

    def thaw(self) -> None:
        self._call("thaw")

    def remove(self) -> None:
        if self.exists:
            self._call("stop")

    def links(self, wanted: Mapping[str, Mapping[str, Any]]) -> Iterator[Change]:
        """The changes that make the sandbox's links match `wanted`, which devenv.helper.links describes."""
        converge = partial(self._ask, "links", links=wanted, label=self.name)
        try:
            differences = converge(dry_run=True)
        except NotYetError:
            differences = [("create", f"link {name}") for name in wanted]
        for action, resource in differences:
            yield Change(action, resource, partial(converge, dry_run=False))

    def run(
        self, argv: Argv, *, env: Mapping[str, str] | None = None, cwd: Path = Path("/"), timeout: float = 30
    ) -> str:
        """Run a short command as the user, on the lab's network, and return its output."""
        command = {"argv": list(map(str, argv)), "env": {**CLEAN_ENVIRONMENT, **(env or {})}, "cwd": str(cwd)}
        status, output, errors = self._ask("run", **command, timeout=timeout)
        if status:
            raise CommandError(f"{Path(argv[0]).name} failed with status {status}:", f"{output}\n{errors}")
        return str(output)

    def expose(self, host: str, port: int) -> None:
        """Make `places.socket_to` lead to this TCP address in the lab."""
        if not self.places.socket_to(host, port).exists():
            self._ask("expose", host=host, port=port)

    def agent_answers(self) -> bool:
        return bool(self._ask("ping"))

    def read_files(self, folder: Path) -> dict[str, str]:
        """The files in a folder of the sandbox's state, which may be root's."""
        return dict(self._ask("read", folder=str(folder.relative_to(self.places.state))))

    def take_files(self, paths: Sequence[str]) -> None:
        """Make these files and folders of the sandbox's state the user's."""
        self._ask("give", paths=paths)

    @contextlib.contextmanager
    def pausing(self, groups: Sequence[int]) -> Iterator[None]:
        """Stop these process groups for as long as our connection to the namespace agent lasts."""
        with socket.socket(socket.AF_UNIX) as agent:
            self._ask_on(agent, "pause", groups=groups)
            yield

    def require_links(self, wanted: Mapping[str, Mapping[str, Any]]) -> None:
        if differences := [f"{change.action} {change.resource}" for change in self.links(wanted)]:
            raise NotYetError(f"the lab's links have changed; it takes this to mend them: {', '.join(differences)}")

    def launcher(self, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
        """The arguments of a program that runs this command inside the sandbox, once."""
        # In a file, since sudo filters the environment, and arguments are there for all to see.
        request = self.places.run / f"exec-{uuid.uuid4().hex}.json"
        program = {"argv": list(argv), "env": dict(env), "cwd": str(Path.cwd()), "from_outside": str(request)}
        File(request, json.dumps(self.address | program | {"umask": umask()}), SECRET).write()
        return privileged.helper_argv("launch", str(request), rootless=self.is_rootless)

    def _call(self, operation: str, **request: Any) -> Any:
        return privileged.call(operation, self.address | request, rootless=self.is_rootless)

    def _ask(self, operation: str, **request: Any) -> Any:
        with socket.socket(socket.AF_UNIX) as agent:
            return self._ask_on(agent, operation, **request)

    def _ask_on(self, agent: socket.socket, operation: str, **request: Any) -> Any:
        try:
            with agent.makefile() as replies:
                agent.settimeout(scope.timeout(request.get("timeout", 0) + 60))
                agent.connect(str(self.places.agent_socket))
                agent.sendall(json.dumps({"operation": operation, **request}).encode() + b"\n")
                reply = json.loads(replies.readline())
        except (OSError, ValueError) as error:
            message = f"the lab's namespace agent (the service portal) does not answer: {error}"
            raise NotYetError(message, hint="Run `devenv up`.") from error
        if "error" in reply:
            raise DevenvError(reply["error"])
        return reply["result"]
