"""What every management cluster offers, and what those with one node of the lab's own have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import urlsplit

from devenv.backends import commands
from devenv.backends.cache import fingerprint
from devenv.backends.commands import CommandError
from devenv.backends.kube import FIELD_MANAGER, Kubernetes, Object, is_true
from devenv.backends.tools import Tool, tool
from devenv.components import prepare
from devenv.config.features import IRONIC_POD
from devenv.core import Probe, Restart, Steps, facts
from devenv.core.parts import FetchedLog
from devenv.core.proxies import proxies
from devenv.core.transport import HostTransport
from devenv.engine import Change, Step, Wait, Work, wait_for
from devenv.errors import DevenvError
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.clusters import attachments, contexts
from devenv.labs.host.clusters.attachments import Attachment
from devenv.labs.host.part import HostPart
from devenv.labs.host.runtime import Runtime
from devenv.resources import TEMPLATES

# In memory, as are the links that it stands for.
NODE_REVISION = "/run/devenv-revision"


@dataclass
class Cluster(HostPart, ABC):
    """Its step `kubernetes` ends when the API answers at the lab's kubeconfig, and `cluster` when pods can run."""

    runtime: Runtime
    catalog: ImageCatalog

    is_the_labs_own = True

    @property
    def kubeconfig(self) -> Path:
        return self.layout.kubeconfig

    @cached_property
    def kubernetes(self) -> Kubernetes:
        return Kubernetes(self.kubeconfig)

    @cached_property
    def kubectl(self) -> Tool:
        return tool("kubectl", self.settings.devenv_cache_dir)

    def tools(self) -> Iterator[Tool]:
        yield self.kubectl

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step(Steps.TOOLS, [self.kubectl.artifact], needs=())

    def proxies(self) -> dict[str, str]:
        """For kubectl and clusterctl, which must reach a node of the lab's own directly."""
        own = [str(urlsplit(self.kubernetes.server).hostname)] if self.is_the_labs_own else []
        return proxies(self.lab, *own)

    def apply(self, manifest: str) -> None:
        """For a manifest that is text already."""
        options = [f"--kubeconfig={self.kubeconfig}", "--cache-dir=", f"--field-manager={FIELD_MANAGER}"]
        argv: commands.Argv = [self.kubectl.path, "apply", *options, "--server-side", "--force-conflicts", "-f-"]
        commands.run(argv, stdin=manifest, env=self.proxies())

    def expect(self, objects: list[Object]) -> None:
        """Hear of objects that another program is about to create."""

    def is_foreign(self, item: Object) -> bool:
        """Whether an object that exists is somebody else's."""
        return False

    def pods_reach_ironic(self) -> bool:
        return True


class OwnCluster(Cluster):
    kube_context: str

    @abstractmethod
    def run(self, *argv: str) -> str:
        """A command of root's on the node."""

    @abstractmethod
    def is_running(self) -> bool: ...

    def container_pid(self) -> int | None:
        """None if the node is a VM, and 0 while its container does not run."""
        return None

    def root_work(self) -> Work:
        return self._ensure_attached()

    def _ensure_attached(self) -> Work:
        """Gives the node's container the `attachments` that it lacks."""
        if (pid := self.container_pid()) is not None:
            yield from attachments.ensure_on_container(self.attachments, self.context, pid)

    @property
    def attachments(self) -> list[Attachment]:
        """Only a node that runs Ironic needs to be on the lab's networks."""
        return attachments.of_node(self.lab) if IRONIC_POD.in_use(self.settings) else []

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        needs = (Steps.KUBERNETES,)
        yield Step("context", "launch", partial(contexts.ensure_shared, self.context, self.kube_context), needs)
        yield Step(Steps.CLUSTER, "launch", self._cluster, (*needs, Steps.BRIDGES) if self.attachments else needs)

    def validate(self) -> None:
        contexts.validate(self.context)

    @property
    @abstractmethod
    def service(self) -> str:
        """What `status` calls the cluster's node."""

    @abstractmethod
    def stop(self) -> None: ...

    def probes(self) -> Iterator[Probe]:
        yield Probe(self.service, lambda: HostTransport().ask("HEAD", self.kubernetes.server))

    def restarts(self) -> dict[str, Restart]:
        steps = Steps.KUBERNETES, "context", Steps.CLUSTER
        return {self.service: Restart(self.stop, steps)} if self.ledger.get(facts.CLUSTER) else {}

    def logs(self) -> dict[str, FetchedLog]:
        return {status.name: self._log for status in self.statuses() if status.running}

    def wait(self, fact: str, probe: Callable[[], bool]) -> None:
        def evidence() -> str:
            try:
                return "\n".join(f"  {line[:400]}" for line in self._log().splitlines()[-15:])
            except CommandError as error:
                return error.message

        wait_for(fact, probe, timeout=300, interval=0.5, alive=self.is_running, evidence=evidence)

    def _log(self, *, stamped: bool = False) -> str:
        style = "short-iso-precise" if stamped else "short"
        return self.run("journalctl", "--no-pager", "--lines=5000", f"--output={style}")

    def _cluster(self) -> Work:
        script = (TEMPLATES / "set-up-node.sh").read_text()
        arguments = [self.settings.registry, self.catalog.registry_for_nodes]
        arguments += [attachment.argument for attachment in self.attachments]
        revision = fingerprint(script, *arguments)

        def node_is_ready() -> bool:
            return any(is_true(node, "Ready") for node in self.kubernetes.items("v1", "Node"))

        yield from (attached := list(self._ensure_attached()))
        if attached or self._node_revision() != revision:
            command = "sh", "-ec", f"{script}\necho {revision} >{NODE_REVISION}", "set-up-node.sh", *arguments
            yield Change("update", "the node's mirror and networks", partial(self.run, *command))
        yield Wait(self.wait, "the cluster's node to be ready", node_is_ready)

    def _node_revision(self) -> str:
        try:
            return self.run("cat", NODE_REVISION).strip() if self.is_running() else ""
        except DevenvError:
            return ""
