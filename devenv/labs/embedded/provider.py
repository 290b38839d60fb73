"""The embedded lab as a whole."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import urlsplit

from devenv.backends.cache import Artifact
from devenv.backends.files import File
from devenv.backends.ironic_environment import ironic_environment
from devenv.backends.sandbox import Sandbox
from devenv.backends.services import Services, ServiceStatus
from devenv.backends.tools import Tool, tool
from devenv.backends.web import LabClient
from devenv.engine.steps import Step
from devenv.phases import prepare
from devenv.phases.embedded import control_plane, ironic, namespaces
from devenv.phases.site import Check, Management, Platform, Site

if TYPE_CHECKING:
    from devenv.backends.containers import Engine

TOOLS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")


class EmbeddedSite(Site):
    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.label)

    @cached_property
    def services(self) -> Services:
        return Services(self.sandbox, self.layout.logs)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {name: tool(name, self.settings.devenv_cache_dir) for name in TOOLS}

    @cached_property
    def environment(self) -> Artifact:
        """Ironic's Python environment, with the BMC emulators if there are VMs."""
        settings = self.settings
        return ironic_environment(
            settings.devenv_cache_dir,
            version=settings.ironic_version,
            source=settings.ironic_source,
            sushy_source=settings.sushy_source,
            emulators=self.lab.has_vms,
        )

    @cached_property
    def ports(self) -> dict[str, int]:
        """The loopback ports of `kubernetes` and `ironic`: the same inside the lab and on the host."""
        return namespaces.choose_ports(self)

    @property
    def kubeconfig(self) -> Path:
        return self.layout.kubeconfig

    def choose_platform(self) -> Platform:
        from devenv.phases.embedded.platforms import choose_platform

        return choose_platform(self)

    def choose_management(self) -> Management:
        from devenv.phases.embedded.management import choose_management

        return choose_management(self)

    def packages(self) -> Iterator[str]:
        yield "lab"
        if namespaces.has_uplink(self):
            yield "nat"

    def steps(self) -> Iterator[Step]:
        # Decided before any step runs, so that all of them see the same ports.
        self.ports  # noqa: B018
        yield prepare.cache_step("tools", [tool.artifact for tool in self.tools.values()], needs=())
        yield prepare.cache_step("ironic-environment", [self.environment])
        yield from namespaces.steps(self)
        yield from ironic.steps(self)
        yield from control_plane.steps(self)

    def files(self) -> Iterator[File]:
        return ironic.files(self)

    def checks(self) -> Iterator[Check]:
        return namespaces.checks(self)

    def warnings(self) -> Iterator[str]:
        return ironic.warnings(self)

    def engine(self) -> "Engine":
        from devenv.phases.host.daemons import find_engine

        return find_engine(self.settings.container_runtime, self.settings.variables)

    def needs_root(self) -> bool:
        return not self.sandbox.running

    def endpoints(self) -> dict[str, str]:
        ports = self.ledger.fact("ports", {})
        schemes = {"kubernetes": "https", "ironic": self.lab.ironic_scheme}
        return {name: f"{schemes[name]}://127.0.0.1:{port}" for name, port in ports.items()}

    def service_statuses(self) -> list[ServiceStatus]:
        """When the whole sandbox is gone, as after a reboot, what last ran is reported as stopped."""
        return self.services.statuses() or [ServiceStatus(name, False) for name in self.ledger.fact("services", [])]

    def logs(self) -> dict[str, Path | Callable[[], str]]:
        files = [*self.layout.logs.glob("*.log"), *self.sandbox.places.state.glob("*.console")]
        return {path.stem: path for path in sorted(files)}

    def http(self, origin: str, **options: Any) -> LabClient:
        address = urlsplit(origin)
        to = str(address.hostname), address.port or 80
        # Asked before every request, since a client may be older than the portal.
        hooks = {"request": [lambda _: self.sandbox.expose(*to)]}
        return LabClient(origin, socket=str(self.sandbox.places.socket_to(*to)), event_hooks=hooks, **options)

    def run(self, argv: Sequence[str | Path], *, env: Mapping[str, str] | None = None) -> str:
        return self.sandbox.run(argv, env=env)

    def enter(self, argv: Sequence[str], env: Mapping[str, str]) -> NoReturn:
        tools = dict.fromkeys(str(tool.path.parent) for tool in self.tools.values() if tool.artifact)
        # Ironic's environment comes last, so that it does not take over `python`.
        path = os.pathsep.join([*tools, env.get("PATH", os.defpath), "/usr/sbin", str(self.environment.path / "bin")])
        self.sandbox.enter(argv, {**env, **self.platform.inner_variables(), "PATH": path})
