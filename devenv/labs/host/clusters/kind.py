"""The management cluster on kind."""

import json
from collections.abc import Iterator
from functools import cached_property, partial

from devenv.backends import kind
from devenv.backends.cache import fingerprint
from devenv.backends.files import File, as_yaml, ensure_written
from devenv.backends.services import ServiceStatus, is_frozen
from devenv.backends.tools import Tool, tool_of_version
from devenv.components import prepare
from devenv.core import Steps, facts, kinds
from devenv.core.proxies import proxies
from devenv.engine import Change, Step, Wait, Work
from devenv.errors import HostError
from devenv.labs.host.clusters.base import OwnCluster
from devenv.labs.host.part import Image


class KindCluster(OwnCluster):
    name, kube_context = "kind", "kind-kind"
    made_from = facts.CLUSTER

    @cached_property
    def program(self) -> Tool:
        return tool_of_version("kind", self.lab.train.kind, self.settings.devenv_cache_dir)

    def tools(self) -> Iterator[Tool]:
        yield from (*super().tools(), self.program)

    def images(self) -> Iterator[Image]:
        yield self._image

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("kind", [self.program.artifact], needs=())
        # Docker gives kind's network a subnet that no link has yet, and the provisioning network's is in its pool.
        needs = "kind", self._image.step, Steps.FOLDER, Steps.BRIDGES
        yield Step(Steps.KUBERNETES, "launch", self._kubernetes, needs, timeout=1200)
        yield from super().steps()

    def files(self) -> Iterator[File]:
        yield File(self.layout.services / f"{self.name}.yaml", as_yaml(self._configuration))

    def validate(self) -> None:
        tool_of_version("kind", self.lab.train.kind, self.settings.devenv_cache_dir)  # It raises for a missing version.
        if self._state() and not self.ledger.owns(kinds.KIND_CLUSTER, self.name):
            raise HostError(
                f"a kind cluster named {self.name} exists, and this lab did not make it",
                hint=f"Remove it with `kind delete cluster --name {self.name}`, or use an embedded lab.",
            )
        super().validate()

    def notices(self) -> Iterator[str]:
        train, pinned = self.lab.train, self.settings.pins
        if (train.kind == pinned["kind"]) != train.kind_node_image.endswith(f":{pinned['kind_node']}"):
            yield f"kind {train.kind} and {train.kind_node_image} are an untested pair; the train has both pinned"

    def container_pid(self) -> int:
        return (self._state() or {}).get("Pid", 0)

    def run(self, *argv: str) -> str:
        return self._kind.run(*argv)

    def is_running(self) -> bool:
        return bool((self._state() or {}).get("Running"))

    def destructive_changes(self) -> Iterator[str]:
        if self._state() and self.ledger.get(self.made_from) not in ("", self._revision):
            yield "the kind cluster would be made anew, with another node image or address family"

    def statuses(self) -> Iterator[ServiceStatus]:
        if self.ledger.owns(kinds.KIND_CLUSTER, self.name):
            state = self._state() or {}
            pid, is_paused = state.get("Pid") or None, bool(state.get("Paused"))
            yield ServiceStatus(self.service, bool(state.get("Running")) or is_paused, pid, is_paused or is_frozen(pid))

    @property
    def service(self) -> str:
        return kind.node_name(self.name)

    def stop(self) -> None:
        self.runtime.engine.kill(self.service, self.service)

    @property
    def _kind(self) -> kind.Kind:
        return kind.Kind(self.runtime.engine, self.name)

    @property
    def _image(self) -> Image:
        return Image("KIND_NODE", self.lab.train.kind_node_image, "host alone")

    @property
    def _configuration(self) -> dict[str, object]:
        """Pods must reach both the registry and Ironic."""
        registry = self.catalog.address
        versions = {registry.version, self.lab.ironic_address.version}
        family = "dual" if len(versions) > 1 else f"ipv{registry.version}"
        return kind.configuration(family, self.settings.container_runtime)

    @property
    def _revision(self) -> str:
        return fingerprint(json.dumps(self._configuration), self.catalog.reference(self._image))

    def _state(self) -> dict[str, int] | None:
        return self._kind.state() if self.runtime.answers else None

    def _kubernetes(self) -> Work:
        state = self._state()
        yield from ensure_written(self.files())
        if not state or self.ledger.get(self.made_from) != self._revision:
            yield Change("create", f"kind cluster {self.name}", self._create)
        else:
            if not state["Running"]:
                yield Change("update", f"kind cluster {self.name}", self._kind.start)
            if not self.kubeconfig.exists():
                export = partial(self._kind.export, self.program.path, self.kubeconfig)
                yield Change("create", str(self.kubeconfig), export)
        yield Wait(self.wait, "Kubernetes", self.kubernetes.is_ready)

    def _create(self) -> None:
        ledger, address = self.ledger, self.runtime.engine.address
        if not kind.has_network(self.runtime.engine):
            ledger.claim(kinds.KIND_NETWORK, kind.NETWORK, address)
        ledger.claim(kinds.KIND_CLUSTER, self.name, address)
        ledger.forget(self.made_from)
        self._kind.remove()
        self.kubeconfig.unlink(missing_ok=True)
        image = self.catalog.reference(self._image)
        self._kind.create(self.program.path, image, self._configuration, self.kubeconfig, proxies(self.lab))
        ledger.set(self.made_from, self._revision)
