"""The management cluster on kind."""

import json
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from devenv.backends import kind
from devenv.backends.cache import fingerprint
from devenv.backends.files import File, as_yaml, written
from devenv.backends.services import ServiceStatus
from devenv.backends.tools import Tool, tool_of_version
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.errors import HostError
from devenv.model.trains import pins
from devenv.phases import prepare
from devenv.phases.host import resources
from devenv.phases.host.clusters import legs
from devenv.phases.host.clusters.base import OwnCluster
from devenv.phases.host.part import Image
from devenv.phases.proxies import proxies

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite


class KindCluster(OwnCluster):
    name = "kind"

    def __init__(self, site: "HostSite") -> None:
        super().__init__(site)
        self.context = f"kind-{self.name}"

    @cached_property
    def program(self) -> Tool:
        return tool_of_version("kind", self.site.train.kind, self.settings.devenv_cache_dir)

    @property
    def tools(self) -> list[Tool]:
        return [self.program]

    def images(self) -> Iterator[Image]:
        yield self._image

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("kind", [self.program.artifact], needs=())
        # Docker gives kind's network a subnet that no link has yet, and the provisioning network's is in its pool.
        needs = "kind", self._image.step, "folder", "bridges"
        yield Step("kubernetes", "launch", self._kubernetes, needs, timeout=1200)
        yield from super().steps()

    def files(self) -> Iterator[File]:
        yield File(self.site.layout.services / "kind.yaml", as_yaml(self._configuration))

    def refuse(self) -> None:
        self.program  # noqa: B018 (it raises if KIND_VERSION cannot be had)
        if self._state() and not self.site.ledger.owns(resources.KIND_CLUSTER, self.name):
            raise HostError(
                f"a kind cluster named {self.name} exists, and this lab did not make it",
                hint=f"Remove it with `kind delete cluster --name {self.name}`, or use an embedded lab.",
            )
        super().refuse()

    def notices(self) -> Iterator[str]:
        train, pinned = self.site.train, pins()[self.site.train.name]
        if (train.kind == pinned["kind"]) != train.kind_node_image.endswith(f":{pinned['kind_node']}"):
            yield f"kind {train.kind} and {train.kind_node_image} are an untested pair; the train has both pinned"

    def root_work(self) -> Work:
        return self.attached()

    def attached(self) -> Work:
        return legs.of_container(self.legs, self.site, (self._state() or {}).get("Pid", 0))

    def run(self, *argv: str) -> str:
        return self._kind.run(*argv)

    def is_running(self) -> bool:
        return bool((self._state() or {}).get("Running"))

    def losses(self) -> Iterator[str]:
        if self._state() and self.site.ledger.fact("cluster") not in (None, self._revision):
            yield "the kind cluster would be made anew, with another node image or address family"

    def statuses(self) -> Iterator[ServiceStatus]:
        if self.site.ledger.owns(resources.KIND_CLUSTER, self.name):
            state = self._state() or {}
            yield ServiceStatus(kind.node_name(self.name), bool(state.get("Running")), state.get("Pid") or None)

    @property
    def _kind(self) -> kind.Kind:
        return kind.Kind(self.site.runtime.engine, self.name)

    @property
    def _image(self) -> Image:
        return Image("KIND_NODE", self.site.train.kind_node_image, "host alone")

    @property
    def _configuration(self) -> dict[str, object]:
        """Pods must reach both the registry and Ironic."""
        registry = self.site.images_in_use.address
        versions = {registry.version, self.lab.ironic_address.version}
        family = "dual" if len(versions) > 1 else f"ipv{registry.version}"
        return kind.configuration(family, self.settings.container_runtime)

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
        yield Confirm(partial(self.wait, "Kubernetes", site.kubernetes.is_ready))

    def _create(self) -> None:
        site, ledger, address = self.site, self.site.ledger, self.site.runtime.address
        if not kind.has_network(site.runtime.engine):
            ledger.claim(resources.KIND_NETWORK, kind.NETWORK, **address)
        ledger.claim(resources.KIND_CLUSTER, self.name, **address)
        ledger.record(cluster=None)
        self._kind.remove()
        site.kubeconfig.unlink(missing_ok=True)
        image = site.images_in_use.reference(self._image)
        self._kind.create(self.program.path, image, self._configuration, site.kubeconfig, proxies(self.lab))
        ledger.record(cluster=self._revision)
