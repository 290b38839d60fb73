"""The management cluster on kind."""

import json
from collections.abc import Callable, Iterator
from functools import cached_property, partial

from devenv.backends import kind
from devenv.backends.cache import fingerprint
from devenv.backends.commands import CommandError
from devenv.backends.files import File, as_yaml, written
from devenv.backends.kube import is_true
from devenv.backends.services import ServiceStatus
from devenv.backends.tools import Tool, pinned_version, tool
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.engine.waiting import wait_for
from devenv.errors import HostError
from devenv.phases import prepare
from devenv.phases.host import contexts, resources
from devenv.phases.host.ironic_variables import no_proxy
from devenv.phases.host.part import HostPart, Image


class KindCluster(HostPart):
    """Its step `kubernetes` ends when the API answers, and `cluster` when pods can run."""

    name = "kind"

    @cached_property
    def program(self) -> Tool:
        wanted = self.site.train.kind.removeprefix("v")
        if wanted == pinned_version("kind"):
            return tool("kind", self.settings.devenv_cache_dir)
        return kind.program_on_path(wanted)

    def images(self) -> Iterator[Image]:
        yield self._image

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("kind", [self.program.artifact], needs=())
        yield Step("kubernetes", "launch", self._kubernetes, ("kind", self._image.step, "folder"), timeout=1200)
        yield Step("context", "launch", partial(contexts.shared, self.site, self._context), ("kubernetes",))
        yield Step("cluster", "launch", self._cluster, ("kubernetes",))

    def files(self) -> Iterator[File]:
        yield File(self.site.layout.services / "kind.yaml", as_yaml(self._configuration))

    def refuse(self) -> None:
        self.program  # noqa: B018 (it raises if KIND_VERSION cannot be had)
        if self._state() and not self.site.ledger.owns(resources.KIND_CLUSTER, self.name):
            raise HostError(
                f"a kind cluster named {self.name} exists, and this lab did not make it",
                hint=f"Remove it with `kind delete cluster --name {self.name}`, or use an embedded lab.",
            )
        contexts.refuse(self.site)

    def losses(self) -> Iterator[str]:
        if self._state() and self.site.ledger.fact("cluster") not in (None, self._revision):
            yield "the kind cluster would be made anew, with another node image or address family"

    def statuses(self) -> Iterator[ServiceStatus]:
        if self.site.ledger.owns(resources.KIND_CLUSTER, self.name):
            state = self._state() or {}
            yield ServiceStatus(kind.node_name(self.name), bool(state.get("Running")), state.get("Pid") or None)

    def logs(self) -> dict[str, Callable[[], str]]:
        return {status.name: self._kind.log for status in self.statuses() if status.running}

    @property
    def _kind(self) -> kind.Kind:
        return kind.Kind(self.site.runtime.engine, self.name)

    @property
    def _context(self) -> str:
        return f"kind-{self.name}"

    @property
    def _image(self) -> Image:
        return Image("KIND_NODE", self.site.train.kind_node_image, "host alone")

    @property
    def _configuration(self) -> dict[str, object]:
        """Pods must reach both the registry and Ironic."""
        registry = self.site.images_in_use.address
        versions = {registry.version, self.lab.ironic_address.version}
        return kind.configuration("dual" if len(versions) > 1 else f"ipv{registry.version}")

    @property
    def _revision(self) -> str:
        return fingerprint(json.dumps(self._configuration), self.site.images_in_use.reference(self._image))

    def _state(self) -> dict[str, int] | None:
        return self._kind.state() if self.site.runtime.answers else None

    def _kubernetes(self) -> Work:
        site, state = self.site, self._state()
        yield from written(self.files())
        if not state or site.ledger.fact("cluster") != self._revision:
            yield Change("create", f"kind cluster {self.name}", self._create)
        else:
            if not state["Running"]:
                yield Change("update", f"kind cluster {self.name}", self._kind.start)
            if not site.kubeconfig.exists():
                export = partial(self._kind.export, self.program.path, site.kubeconfig)
                yield Change("create", str(site.kubeconfig), export)
        yield Confirm(partial(self._wait, "Kubernetes", site.kubernetes.is_ready))

    def _create(self) -> None:
        site, ledger, address = self.site, self.site.ledger, self.site.runtime.address
        if not kind.has_network(site.runtime.engine):
            ledger.claim(resources.KIND_NETWORK, kind.NETWORK, **address)
        ledger.claim(resources.KIND_CLUSTER, self.name, **address)
        ledger.record(**{"cluster": None, "trusted registry": None})
        self._kind.remove()
        site.kubeconfig.unlink(missing_ok=True)
        image = site.images_in_use.reference(self._image)
        self._kind.create(self.program.path, image, self._configuration, site.kubeconfig, no_proxy(self.lab))
        ledger.record(cluster=self._revision)

    def _cluster(self) -> Work:
        ledger, registry = self.site.ledger, self.settings.registry

        def trust() -> None:
            self._kind.trust_registry(registry)
            ledger.record(**{"trusted registry": registry})

        def node_is_ready() -> bool:
            return any(is_true(node, "Ready") for node in self.site.kubernetes.items("v1", "Node"))

        if ledger.fact("trusted registry") != registry:
            yield Change("create", f"the node's mirror {registry}", trust)
        yield Confirm(partial(self._wait, "the cluster's node to be ready", node_is_ready))

    def _wait(self, fact: str, probe: Callable[[], bool]) -> None:
        def evidence() -> str:
            try:
                return "\n".join(f"  {line[:400]}" for line in self._kind.log().splitlines()[-15:])
            except CommandError as error:
                return error.message

        def alive() -> bool:
            return bool((self._state() or {}).get("Running"))

        wait_for(fact, probe, timeout=300, interval=0.5, alive=alive, evidence=evidence)
