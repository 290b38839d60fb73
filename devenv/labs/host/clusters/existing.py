"""A cluster that the user has already, and may share with others."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import commands
from devenv.backends.applied_objects import AppliedObjects, identity
from devenv.backends.files import SECRET, File
from devenv.backends.kube import Object
from devenv.backends.kubeconfig import Kubeconfig
from devenv.core import Confirmation, Steps, kinds
from devenv.engine import Record, Step, Work, only, planned, wait_for
from devenv.errors import HostError, UsageError
from devenv.labs.host.clusters.base import Cluster
from devenv.model import hosts
from devenv.model.controllers_manifest import definition


class ExistingCluster(Cluster):
    is_the_labs_own = False

    @cached_property
    def kube_context(self) -> str:
        """The lab keeps its context, wherever the user's current one goes."""
        used = [resource.name for resource in self.ledger.owned(kinds.APPLIED_OBJECTS)]
        return self.settings.devenv_kube_context or next(iter(used), self._users.current_context)

    @cached_property
    def kubernetes(self) -> AppliedObjects:
        return AppliedObjects(self.layout.kubeconfig, self._listing)

    def expect(self, objects: list[Object]) -> None:
        self.kubernetes.expect(objects)

    def is_foreign(self, item: Object) -> bool:
        return self.layout.kubeconfig.exists() and self.kubernetes.is_foreign(item)

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield Step(Steps.KUBERNETES, "launch", self._kubernetes, (Steps.TOOLS, Steps.FOLDER))
        yield Step(Steps.CLUSTER, "launch", only(), (Steps.KUBERNETES,))

    def validate(self) -> None:
        if "contexts" not in self._users.entries(self.kube_context):
            raise UsageError(
                f"{self._users.path} has no context {self.kube_context or 'that is current'}",
                hint="Name one in DEVENV_KUBE_CONTEXT.",
            )
        for used in self.ledger.owned(kinds.APPLIED_OBJECTS):
            if used.name != self.kube_context:
                raise UsageError(f"lab {self.lab.name} is up in the context {used.name}", hint="Run `devenv down`.")
        if self.context.online:
            self._refuse_cluster(AppliedObjects(self._users.path, self._listing, self.kube_context))

    def confirmations(self) -> Iterator[Confirmation]:
        text = f"it adds to the cluster of the context {self.kube_context} ({self._users.server_of(self.kube_context)})"
        text += "; `down` removes that, with the namespaces it made"
        yield Confirmation(f"context {self.kube_context}", lambda: text)

    @property
    def _users(self) -> Kubeconfig:
        return Kubeconfig(self.settings.kubeconfig)

    @property
    def _listing(self) -> Path:
        return self.ledger.folder / "added.json"

    def _refuse_cluster(self, cluster: AppliedObjects) -> None:
        found = identity(cluster)
        if any(used.details["identity"] != found for used in self.ledger.owned(kinds.APPLIED_OBJECTS)):
            raise UsageError(f"the context {self.kube_context} now names another cluster", hint="Run `devenv down`.")
        if self.lab.controllers and cluster.is_foreign(definition(hosts.HOST_CRD)):
            raise HostError(
                f"{self.kube_context} has BareMetalHosts already, and the lab's operator would take them over",
                hint="Use another cluster.",
            )

    def _kubernetes(self) -> Work:
        if not self.kubectl.path.exists():
            yield planned(str(self.layout.kubeconfig))
            return
        options = f"--kubeconfig={self._users.path}", f"--context={self.kube_context}", "--minify", "--flatten"
        text = commands.run([self.kubectl.path, "config", "view", *options])
        yield from File(self.layout.kubeconfig, text, SECRET).changes()
        yield Record(self._claim)

    def _claim(self) -> None:
        found = wait_for("Kubernetes", partial(identity, self.kubernetes), timeout=60)
        details = {"file": str(self._users.path), "listing": str(self._listing), "identity": found}
        self.ledger.claim(kinds.APPLIED_OBJECTS, self.kube_context, details)
