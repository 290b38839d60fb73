"""How devenv reaches the addresses on a lab's networks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx

from devenv.backends import commands
from devenv.backends.commands import Argv
from devenv.backends.sandbox import Sandbox
from devenv.backends.web import LabClient
from devenv.core.context import Context


class Transport(ABC):
    through: tuple[str, ...] = ()  # The lab's services that every request passes.

    @abstractmethod
    def http(self, origin: str, **options: Any) -> LabClient: ...

    def ask(self, method: str, url: str, **options: Any) -> httpx.Response:
        """One request, which accepts any certificate."""
        with self.http(url) as client:
            return client.request(method, url, **options)

    def answers(self, url: str) -> Callable[[], object]:
        """A probe for which any answer will do."""
        return partial(self.ask, "HEAD", url)

    @abstractmethod
    def run(self, argv: Argv, *, env: Mapping[str, str] | None = None) -> str:
        """Run a short command, and return its output."""

    def listens(self, protocol: str, port: int) -> bool:
        return bool(self.run(["ss", "--no-header", "--listening", f"--{protocol}", f"sport = :{port}"]))

    @abstractmethod
    def enter(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[Sequence[str], Mapping[str, str]]:
        """The arguments and environment with which to start a command of the user's, so that it runs in the lab."""


class HostTransport(Transport):
    """The lab's networks are the host's own."""

    def http(self, origin: str, **options: Any) -> LabClient:
        return LabClient(origin, **options)

    def run(self, argv: Argv, *, env: Mapping[str, str] | None = None) -> str:
        return commands.run(argv, env=env, timeout=30)

    def enter(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[Sequence[str], Mapping[str, str]]:
        return argv, env


@dataclass(frozen=True)
class SandboxTransport(Transport):
    """The lab's networks are in its sandbox, and the namespace agent there acts for us."""

    sandbox: Sandbox
    through = ("portal",)

    def http(self, origin: str, **options: Any) -> LabClient:
        address = urlsplit(origin)
        to = str(address.hostname), address.port or 80
        # Asked before every request, since a client may be older than the agent.
        hooks = {"request": [lambda _: self.sandbox.expose(*to)]}
        return LabClient(origin, socket=str(self.sandbox.places.socket_to(*to)), event_hooks=hooks, **options)

    def run(self, argv: Argv, *, env: Mapping[str, str] | None = None) -> str:
        return self.sandbox.run(argv, env=env)

    def enter(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[Sequence[str], Mapping[str, str]]:
        return self.sandbox.launcher(argv, env), os.environ


def ironic_client(context: Context, transport: Transport, *, anonymous: bool = False) -> LabClient:
    authority, credentials = context.settings.ironic_cacert_file, context.credentials
    return transport.http(
        context.lab.ironic_origin,
        authority=authority if context.settings.ironic_tls_setup and authority.exists() else None,
        auth=None if anonymous else (credentials.username, credentials.password),
    )
