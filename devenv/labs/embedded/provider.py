"""The sandbox as the place where a lab runs."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from devenv.backends.services import SUPERVISOR, Services, ServiceStatus
from devenv.components.supervisor import restarts_of
from devenv.core import Provider, Restart, facts
from devenv.core.parts import Log
from devenv.engine import Step, Work
from devenv.errors import UsageError
from devenv.labs.embedded.control_plane import ApiServer, ControlPlane
from devenv.labs.embedded.ironic import EmbeddedIronic
from devenv.labs.embedded.namespaces import Namespaces
from devenv.labs.embedded.workload_access import WorkloadAccess


@dataclass
class EmbeddedProvider(Provider):
    services: Services
    namespaces: Namespaces
    control_plane: ControlPlane
    management: ApiServer  # The one on which the controllers work.
    ironic: EmbeddedIronic
    workload_access: WorkloadAccess

    def packages(self) -> Iterator[str]:
        settings = self.settings
        if settings.ironic_source or settings.sushy_source or settings.build_ipxe:
            yield "git"

    def needs_root(self) -> bool:
        return not (self.services.sandbox.running or self.services.sandbox.is_rootless)

    def notices(self) -> Iterator[str]:
        yield from super().notices()
        if (privileges := self.context.privileges).obstacle and not privileges.rootless:
            yield f"the lab needs sudo, because {privileges.obstacle}"

    def validate(self) -> None:
        wanted, made = self.settings.devenv_rootless, self.context.privileges.rootless
        if wanted is not None and wanted != made:
            raise UsageError(
                f"lab {self.lab.name} was made {'without' if made else 'with'} root, and keeps that way while it is up",
                hint="Run `devenv down` first, or unset DEVENV_ROOTLESS.",
            )

    def is_new(self) -> bool:
        return not any((self.layout.services / name).exists() for name in ("etcd", "ironic/ironic.sqlite"))

    def endpoints(self) -> dict[str, str]:
        return self.namespaces.endpoints()

    def ensure_workload_access(self, kubeconfig: Path, original: str) -> Work:
        return self.workload_access.ensure_open(kubeconfig, original)

    def ensure_no_workload_access(self) -> Work:
        return self.workload_access.ensure_closed()

    def status_sources(self) -> list[tuple[str, Callable[[], list[ServiceStatus]]]]:
        return [(SUPERVISOR, self._statuses)]

    def _statuses(self) -> list[ServiceStatus]:
        """When the whole sandbox is gone, as after a reboot, what last ran is reported as stopped."""
        return self.services.statuses() or [ServiceStatus(name, False) for name in self.ledger.get(facts.SERVICES)]

    def restarts(self) -> dict[str, Restart]:
        return restarts_of(self.services)

    def logs(self) -> dict[str, Log]:
        files = [*self.layout.logs.glob("*.log"), *self.services.sandbox.places.state.glob("*.console")]
        return {path.stem: path for path in sorted(files)}

    def reload_ironic(self, steps: Sequence[Step]) -> list[Step]:
        return self.ironic.reload(steps)

    def ironic_revision(self) -> str:
        return replace(self.ironic).revision()

    def search_path(self, users: str) -> str:
        """Ironic's environment comes last, so that it does not take over `python`."""
        return os.pathsep.join([users, "/usr/sbin", str(self.ironic.environment.path / "bin")])
