"""A cluster that the user has already, and may share with others."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import commands
from devenv.backends.files import SECRET, File
from devenv.backends.kube import Kubernetes, Object
from devenv.backends.kube_guest import Guest, identity
from devenv.backends.kubeconfig import Kubeconfig
from devenv.engine.steps import Confirm, Step, Work, planned
from devenv.engine.waiting import wait_for
from devenv.errors import HostError, UsageError
from devenv.model import hosts
from devenv.model.controllers_manifest import definition
from devenv.phases.host import resources
from devenv.phases.host.clusters.base import Cluster
from devenv.phases.site import Consent


class ExistingCluster(Cluster):
    pulls_from_the_lab = False

    @cached_property
    def context(self) -> str:
        """The lab keeps its context, wherever the user's current one goes."""
        used = [resource.name for resource in resources.owned(self.site.ledger, resources.GUEST)]
        return self.settings.devenv_kube_context or next(iter(used), self._users.current_context)

    def api(self) -> Kubernetes:
        return self._guest

    def expect(self, objects: list[Object]) -> None:
        self._guest.expect(objects)

    def is_foreign(self, item: Object) -> bool:
        return self.site.kubeconfig.exists() and self._guest.is_foreign(item)

    def steps(self) -> Iterator[Step]:
        yield Step("kubernetes", "launch", self._kubernetes, ("tools", "folder"))
        yield Step("cluster", "launch", lambda: iter(()), ("kubernetes",))

    def refuse(self) -> None:
        if "contexts" not in self._users.entries(self.context):
            raise UsageError(
                f"{self._users.path} has no context {self.context or 'that is current'}",
                hint="Name one in DEVENV_KUBE_CONTEXT.",
            )
        for used in resources.owned(self.site.ledger, resources.GUEST):
            if used.name != self.context:
                raise UsageError(f"lab {self.lab.name} is up in the context {used.name}", hint="Run `devenv down`.")
        for image in (image for part in self.site.host_parts for image in part.images()):
            if image.users == "pods" and image.build:
                raise UsageError(
                    f"an existing cluster cannot pull a {image.name} image that is built on this host",
                    hint=f"Push it to a registry of yours, and name it in {image.name}_IMAGE.",
                )
        if self.site.online:
            self._refuse_cluster(Guest(self._users.path, self._listing, self.context))

    def consents(self) -> Iterator[Consent]:
        text = f"it adds to the cluster of the context {self.context} ({self._users.server_of(self.context)})"
        yield Consent(f"context {self.context}", lambda: f"{text}; `down` removes that, with the namespaces it made")

    @property
    def _users(self) -> Kubeconfig:
        return Kubeconfig(self.settings.kubeconfig)

    @property
    def _listing(self) -> Path:
        return self.site.ledger.folder / "added.json"

    @cached_property
    def _guest(self) -> Guest:
        return Guest(self.site.kubeconfig, self._listing)

    def _refuse_cluster(self, cluster: Guest) -> None:
        found = identity(cluster)
        if any(used.details["identity"] != found for used in resources.owned(self.site.ledger, resources.GUEST)):
            raise UsageError(f"the context {self.context} now names another cluster", hint="Run `devenv down`.")
        if self.site.controllers and cluster.is_foreign(definition(hosts.HOST_CRD)):
            raise HostError(
                f"{self.context} has BareMetalHosts already, and the lab's operator would take them over",
                hint="Use another cluster.",
            )

    def _kubernetes(self) -> Work:
        site = self.site
        if not site.kubectl.path.exists():
            yield planned(str(site.kubeconfig))
            return
        options = f"--kubeconfig={self._users.path}", f"--context={self.context}", "--minify", "--flatten"
        yield from File(
            site.kubeconfig, commands.run([site.kubectl.path, "config", "view", *options]), SECRET
        ).changes()
        yield Confirm(self._claim)

    def _claim(self) -> None:
        found = wait_for("Kubernetes", partial(identity, self._guest), timeout=60)
        details = {"file": str(self._users.path), "listing": str(self._listing), "identity": found}
        self.site.ledger.claim(resources.GUEST, self.context, **details)
