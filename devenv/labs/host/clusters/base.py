"""What every management cluster offers, and what those with one node of the lab's own have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial

from devenv.backends.cache import fingerprint
from devenv.backends.commands import CommandError
from devenv.backends.kube import Kubernetes, Object, is_true
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.engine.waiting import wait_for
from devenv.errors import DevenvError
from devenv.phases.host.clusters import contexts, legs
from devenv.phases.host.part import HostPart
from devenv.resources import TEMPLATES

# In memory, as are the links that it stands for.
NODE_REVISION = "/run/devenv-revision"


class Cluster(HostPart, ABC):
    """Its step `kubernetes` ends when the API answers at `site.kubeconfig`, and `cluster` when pods can run."""

    pulls_from_the_lab = True

    def api(self) -> Kubernetes:
        return Kubernetes(self.site.kubeconfig)

    def expect(self, objects: list[Object]) -> None:
        """Hear of objects that another program is about to create."""

    def is_foreign(self, item: Object) -> bool:
        """Whether an object that exists is somebody else's."""
        return False

    def pods_reach_ironic(self) -> bool:
        return True


class OwnCluster(Cluster):
    context: str

    @abstractmethod
    def run(self, *argv: str) -> str:
        """A command of root's on the node."""

    @abstractmethod
    def is_running(self) -> bool: ...

    def attached(self) -> Work:
        """Gives the running node those of its `legs` that it lacks."""
        yield from ()

    @property
    def legs(self) -> list[legs.Leg]:
        """Only a node that runs Ironic needs to be on the lab's networks."""
        return legs.legs(self.lab) if self.site.ironic_is_a_pod else []

    def steps(self) -> Iterator[Step]:
        yield Step("context", "launch", partial(contexts.shared, self.site, self.context), ("kubernetes",))
        yield Step("cluster", "launch", self._cluster, ("kubernetes", *(["bridges"] if self.legs else [])))

    def refuse(self) -> None:
        contexts.refuse(self.site)

    def logs(self) -> dict[str, Callable[[], str]]:
        return {status.name: self._log for status in self.statuses() if status.running}

    def wait(self, fact: str, probe: Callable[[], bool]) -> None:
        def evidence() -> str:
            try:
                return "\n".join(f"  {line[:400]}" for line in self._log().splitlines()[-15:])
            except CommandError as error:
                return error.message

        wait_for(fact, probe, timeout=300, interval=0.5, alive=self.is_running, evidence=evidence)

    def _log(self) -> str:
        return self.run("journalctl", "--no-pager", "--lines=5000")

    def _cluster(self) -> Work:
        script = (TEMPLATES / "set-up-node.sh").read_text()
        arguments = [self.settings.registry, self.site.images_in_use.registry_for_nodes]
        arguments += [leg.argument for leg in self.legs]
        revision = fingerprint(script, *arguments)

        def node_is_ready() -> bool:
            return any(is_true(node, "Ready") for node in self.site.kubernetes.items("v1", "Node"))

        is_new = False
        for change in self.attached():
            is_new = True
            yield change
        if is_new or self._node_revision() != revision:
            command = "sh", "-ec", f"{script}\necho {revision} >{NODE_REVISION}", "set-up-node.sh", *arguments
            yield Change("update", "the node's mirror and networks", partial(self.run, *command))
        yield Confirm(partial(self.wait, "the cluster's node to be ready", node_is_ready))

    def _node_revision(self) -> str:
        try:
            return self.run("cat", NODE_REVISION).strip() if self.is_running() else ""
        except DevenvError:
            return ""
