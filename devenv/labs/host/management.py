"""A host lab's part in a pivot. The providers, BMO and Ironic are installed anew in the other cluster."""

from typing import TypeVar

from devenv.backends.files import ensure_absent
from devenv.core import Part, facts
from devenv.core.management import Management
from devenv.engine import Work
from devenv.errors import UsageError
from devenv.labs.host.clusters.targets import SecondKindCluster
from devenv.labs.host.controllers.registrar import PodControllers
from devenv.labs.host.ironic.base import HostIronic
from devenv.labs.host.ironic.containers import DATABASES
from devenv.labs.host.ironic.database import MARIADB
from devenv.labs.host.network import HostNetwork
from devenv.labs.host.runtime import Runtime

P = TypeVar("P", bound=Part)


class HostManagement(Management):
    def validate(self, target: facts.Pivot) -> None:
        settings, instead = self.settings, "An embedded lab can pivot with that."
        if settings.bootstrap_cluster not in ("kind", "minikube"):
            raise UsageError(
                f"a lab with BOOTSTRAP_CLUSTER={settings.bootstrap_cluster} cannot pivot",
                hint="devenv moves controllers only out of a kind or minikube cluster, or within an embedded lab.",
            )
        projects = {controller.project for controller in self.lab.controllers}
        if local := sorted(f"{one.upper()}_RUN_LOCAL" for one in projects if getattr(settings, f"{one}_run_local", 0)):
            raise UsageError(f"a host lab moves its controllers as pods, and so not with {local[0]}", hint=instead)
        if self.ledger.get(facts.FKAS):
            raise UsageError("FKAS is a pod of this lab's cluster, and no other cluster can reach it", hint=instead)
        if target.get("target") == "workload" and not target["workers"]:
            hint = "Raise WORKER_MACHINE_COUNT, and run `devenv provision cluster`."
            raise UsageError("the workload cluster has no worker to run Ironic and cert-manager on", hint=hint)

    def steps_that_install(self) -> list[str]:
        return [controller.name for controller in self.lab.controllers]

    def ensure_ironic_stopped(self) -> Work:
        yield from self._part(HostIronic).ensure_removed()  # type: ignore[type-abstract]
        yield from self._part(HostNetwork).ensure_without_ironic()

    def ensure_ironic_emptied(self) -> Work:
        """A pod's SQLite file has gone with the pod."""
        yield from ensure_absent([self.layout.services / DATABASES])
        yield from self._part(Runtime).ensure_removed(MARIADB)

    def ensure_left(self) -> Work:
        if self.assembly.context.pivot.get("target") == "second":
            return self._part(SecondKindCluster).ensure_removed()
        return self._part(PodControllers).ensure_no_operator()

    def _part(self, kind: type[P]) -> P:
        return next(part for part in self.assembly.parts if isinstance(part, kind))
