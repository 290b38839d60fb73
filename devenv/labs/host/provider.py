"""A host lab as a whole."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from devenv.backends import commands
from devenv.backends.containers import Engine
from devenv.backends.kube import FIELD_MANAGER, Kubernetes
from devenv.backends.kubeconfig import Kubeconfig
from devenv.backends.sandbox import Sandbox
from devenv.backends.services import Services, ServiceStatus
from devenv.backends.tools import Tool, tool
from devenv.backends.web import LabClient
from devenv.config.features import IRONIC_POD
from devenv.engine.steps import Change, Step, Work
from devenv.engine.waiting import NotYetError
from devenv.errors import DevenvError, HostError, UsageError
from devenv.model.controllers import ALL, BY_CHOICE, Controller
from devenv.model.trains import Train
from devenv.phases import prepare
from devenv.phases.host.clusters.base import Cluster
from devenv.phases.host.controllers.cert_manager import CertManager
from devenv.phases.host.firewall import HostFirewall
from devenv.phases.host.fitness import Fitness
from devenv.phases.host.image_server import ImageServer
from devenv.phases.host.images import LabImages
from devenv.phases.host.ironic.base import HostIronic
from devenv.phases.host.ironic.database import Database
from devenv.phases.host.machine import Tenancy
from devenv.phases.host.network import HostNetwork
from devenv.phases.host.part import HostPart, Image
from devenv.phases.host.runtime import Runtime
from devenv.phases.proxies import proxies
from devenv.phases.site import Management, Part, Platform, Site


class HostSite(Site):
    @cached_property
    def train(self) -> Train:
        return Train(self.settings)

    @cached_property
    def runtime(self) -> Runtime:
        return Runtime(self)

    @cached_property
    def network(self) -> HostNetwork:
        return HostNetwork(self)

    @cached_property
    def images_in_use(self) -> LabImages:
        return LabImages(self)

    @cached_property
    def services(self) -> Services:
        """The few things that run as processes, under a supervisor that the step `supervisor` starts."""
        return Services(Sandbox(self.label), self.layout.logs)

    @cached_property
    def kubectl(self) -> Tool:
        return tool("kubectl", self.settings.devenv_cache_dir)

    @cached_property
    def database(self) -> Database:
        return Database(self)

    @cached_property
    def cert_manager(self) -> CertManager:
        return CertManager(self)

    @cached_property
    def cluster(self) -> Cluster:
        from devenv.phases.host import choices

        return choices.cluster(self)

    @cached_property
    def kubernetes(self) -> Kubernetes:
        return self.cluster.api()

    @cached_property
    def _ironic_part(self) -> HostIronic:
        from devenv.phases.host import choices

        return choices.ironic(self)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        host = Fitness(self), Tenancy(self), self.runtime, self.network, HostFirewall(self), ImageServer(self)
        certificates = [self.cert_manager] if self.needs_cert_manager else []
        chosen = self.cluster, *certificates, self.platform, self.management, self._ironic_part
        # The images come last, so that the names of local builds win in `devenv env`.
        return self, *host, self.database, self.ipxe, *chosen, self.images_in_use

    @property
    def controllers(self) -> tuple[Controller, ...]:
        """A host lab needs a registry in any case, so `auto` is all."""
        return BY_CHOICE[self.settings.devenv_controllers]

    @property
    def needs_cert_manager(self) -> bool:
        return bool(self.controllers) or self.settings.use_irso

    @property
    def ironic_is_a_pod(self) -> bool:
        return IRONIC_POD.in_use(self.settings)

    @property
    def host_parts(self) -> list[HostPart]:
        return [part for part in self.parts if isinstance(part, HostPart)]

    @property
    def ironic_image(self) -> Image:
        return Image("IRONIC", self.train.ironic_image, "pods" if self.ironic_is_a_pod else "host")

    @property
    def kubeconfig(self) -> Path:
        return self.layout.kubeconfig

    def choose_platform(self) -> Platform:
        from devenv.phases.host import choices

        return choices.platform(self)

    def choose_management(self) -> Management:
        from devenv.phases.host import choices

        return choices.management(self)

    def packages(self) -> Iterator[str]:
        yield "lab"

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("tools", [self.kubectl.artifact], needs=())
        yield Step("supervisor", "configure", self._supervisor, ("folder",))

    def variables(self) -> dict[str, str]:
        variables = self.train.variables()
        with contextlib.suppress(HostError):  # `up` reports a tool of the wrong version.
            variables["DEVENV_TOOLS"] = os.pathsep.join(self._tool_folders())
        return variables

    def _tool_folders(self) -> list[str]:
        """Those in the cache, which the user's PATH lacks."""
        tools = self.kubectl, *(tool for part in self.host_parts for tool in part.tools)
        return list(dict.fromkeys(str(tool.path.parent) for tool in tools if tool.artifact))

    def engine(self) -> Engine:
        return self.runtime.engine

    def ironic_client(self, *, anonymous: bool = False) -> LabClient:
        """Until the lab has started Ironic, whatever answers at its address is somebody else's."""
        if not self._ironic_part.was_started:
            raise NotYetError("this lab has not started Ironic")
        return super().ironic_client(anonymous=anonymous)

    def proxies_for_the_cluster(self) -> dict[str, str]:
        """For kubectl and clusterctl, which must reach a node of the lab's own directly."""
        own = [str(urlsplit(self.kubernetes.server).hostname)] if self.cluster.pulls_from_the_lab else []
        return proxies(self.lab, *own)

    def refuse(self) -> None:
        if dropped := [c.name for c in ALL if c not in self.controllers and self.ledger.fact(f"controller {c.name}")]:
            raise UsageError(
                f"the lab's cluster runs {', '.join(dropped)}, and a host lab can only gain controllers",
                hint="Run `devenv down` first, or leave DEVENV_CONTROLLERS as it was.",
            )

    def apply(self, manifest: str) -> None:
        """For a manifest that is text already."""
        options = [f"--kubeconfig={self.kubeconfig}", "--cache-dir=", f"--field-manager={FIELD_MANAGER}"]
        argv: commands.Argv = [self.kubectl.path, "apply", *options, "--server-side", "--force-conflicts", "-f-"]
        commands.run(argv, stdin=manifest, env=self.proxies_for_the_cluster())

    def _supervisor(self) -> Work:
        def start() -> None:
            self.ledger.claim("sandbox", self.label)
            self.services.start_supervisor()

        if any(part.has_processes() for part in self.host_parts) and not Sandbox(self.label).running:
            yield Change("create", "the lab's supervisor", start)

    def needs_root(self) -> bool:
        works = self._supervisor(), *(part.root_work() for part in self.host_parts)
        return any(isinstance(item, Change) for work in works for item in work)

    def endpoints(self) -> dict[str, str]:
        clusters = Kubeconfig(self.kubeconfig).read()["clusters"]
        kubernetes = {"kubernetes": clusters[0]["cluster"]["server"]} if clusters else {}
        return kubernetes | {"ironic": self.lab.ironic_origin}

    def service_statuses(self) -> list[ServiceStatus]:
        return [*(status for part in self.host_parts for status in part.statuses()), *self.services.statuses()]

    def logs(self) -> dict[str, Path | Callable[[], str]]:
        files = {path.stem: path for path in sorted(self.layout.logs.glob("*.log"))}
        consoles = {node.name: self.platform.console_log(node) for node in self.lab.nodes}
        files |= {name: log for name, log in consoles.items() if log and os.access(log, os.R_OK)}
        return {**files, **{name: log for part in self.host_parts for name, log in part.logs().items()}}

    def http(self, origin: str, **options: Any) -> LabClient:
        return LabClient(origin, **options)

    def run(self, argv: Sequence[str | Path], *, env: Mapping[str, str] | None = None) -> str:
        return commands.run(argv, env=env, timeout=30)

    def enter(self, argv: Sequence[str], env: Mapping[str, str]) -> NoReturn:
        path = os.pathsep.join([*self._tool_folders(), env.get("PATH", os.defpath)])
        try:
            os.execvpe(argv[0], list(argv), {**env, "PATH": path})
        except OSError as error:
            raise DevenvError(f"cannot run {argv[0]}: {error.strerror}") from error
