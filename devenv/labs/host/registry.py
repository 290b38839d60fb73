"""The lab's registry, and the steps that pull or build each image and mirror it there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from urllib.parse import urlsplit

from devenv.backends.containers import Container, Mount, Port
from devenv.backends.containers.images import split_reference
from devenv.backends.files import ensure_folder
from devenv.components.prepare import SLOW_NETWORK_SECONDS
from devenv.core import Steps, Transport, facts
from devenv.engine import Change, NotYetError, Step, Wait, Work
from devenv.errors import UsageError
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.part import HostPart, Image, Listener
from devenv.labs.host.runtime import Runtime

REGISTRY, IPV6_REGISTRY = "registry", "registry-ipv6"
MANIFEST_TYPES = (
    "application/vnd.oci.image.manifest.v1+json,application/vnd.oci.image.index.v1+json,"
    "application/vnd.docker.distribution.manifest.v2+json,application/vnd.docker.distribution.manifest.list.v2+json"
)


@dataclass
class LabRegistry(HostPart):
    transport: Transport
    runtime: Runtime
    catalog: ImageCatalog
    used: list[Image]  # By the other parts.

    @cached_property
    def all(self) -> dict[str, Image]:
        """A local image that the lab itself does not run is still built and mirrored, for the user's manifests."""
        images = {image.name: image for image in (*self.used, self._registry_image)}
        images |= {name: Image(name, "") for name in self.catalog.local_builds if name not in images}
        return {name: image for name, image in images.items() if not self.catalog.is_pulled_elsewhere(image)}

    def digest(self, image: Image) -> str | None:
        """What the lab's registry holds under that name."""
        repository, tag = split_reference(self.catalog.path(image))
        url = f"http://{self._loopback}/v2/{repository}/manifests/{tag}"
        try:
            answer = self.transport.ask("HEAD", url, headers={"Accept": MANIFEST_TYPES})
        except NotYetError:
            return None
        return str(answer.headers["Docker-Content-Digest"]) if answer.is_success else None

    def listeners(self) -> Iterator[Listener]:
        return (Listener(REGISTRY, port.address, port.host) for port in self._ports())

    def steps(self) -> Iterator[Step]:
        for image in self.all.values():
            work = partial(self._ensure_on_engine, image)
            yield Step(image.step, "prepare", work, (Steps.ENGINE,), SLOW_NETWORK_SECONDS)
        yield Step(REGISTRY, "launch", self._registry, (self._registry_image.step, Steps.BRIDGES))
        # Compressing takes processors, so what no pod waits for gives way to the starting cluster.
        for name, users, after in (
            (Steps.POD_MIRROR, "pods", [REGISTRY]),
            ("mirror", "host", [Steps.POD_MIRROR, Steps.CLUSTER]),
        ):
            images = [image for image in self.all.values() if image.users == users]
            needs = (*after, *(image.step for image in images))
            yield Step(name, "launch", partial(self._mirror, images), needs, SLOW_NETWORK_SECONDS)

    def validate(self) -> None:
        self.runtime.refuse_foreign(REGISTRY, IPV6_REGISTRY)
        self._ports()
        for image in self.used:
            if self.catalog.is_pulled_elsewhere(image) and self.catalog.build_of(image):
                raise UsageError(
                    f"an existing cluster cannot pull a {image.name} image that is built on this host",
                    hint=f"Push it to a registry of yours, and name it in {image.name}_IMAGE.",
                )
        for build in filter(None, map(self.catalog.build_of, self.all.values())):
            build.validate()

    def warnings(self) -> Iterator[str]:
        for build in filter(None, map(self.catalog.build_of, self.all.values())):
            yield from build.warnings()

    def variables(self) -> dict[str, str]:
        built = self.catalog.local_builds.keys() & self.all
        return {f"{name}_IMAGE": self.catalog.mirrored(self.all[name]) for name in built}

    def _ensure_on_engine(self, image: Image) -> Work:
        """A published image that the engine has is not pulled again."""
        runtime, name, platform = self.runtime, image.published, self.settings.local_container_platform
        if build := self.catalog.build_of(image):
            yield from build.changes()
        elif not runtime.answers or runtime.store.id(name) is None:
            yield Change("create", f"image {name}", lambda: runtime.store.pull(name, platform=platform))

    @property
    def _registry_image(self) -> Image:
        return Image("DOCKER_REGISTRY", self.settings.docker_registry_image, "host alone")

    @property
    def _loopback(self) -> str:
        """The engines push over plain HTTP to a loopback address, and to no other unless they are configured to."""
        return f"127.0.0.1:{self._ports()[0].host}"

    def _ports(self) -> tuple[Port, ...]:
        port = urlsplit(f"//{self.settings.registry}").port or 80
        return tuple(Port(host, port, 5000) for host in dict.fromkeys(["127.0.0.1", str(self.catalog.address)]))

    def _registry(self) -> Work:
        def answers(origin: str) -> bool:
            return self.transport.ask("GET", f"http://{origin}/v2/").is_success

        runtime, image = self.runtime, self.catalog.reference(self._registry_image)
        registry = Container(REGISTRY, image, ports=self._ports(), restarts=True)
        if self.settings.container_runtime == "podman" and self.catalog.address.version == 6:
            yield from self._on_podmans_ipv6(registry)
            probe = partial(answers, self.settings.registry)
            yield Wait(runtime.wait, (IPV6_REGISTRY,), "the registry on IPv6", probe)
        else:
            yield from runtime.ensure_removed(IPV6_REGISTRY)
            yield from runtime.ensure_running(registry)
        yield Wait(runtime.wait, (REGISTRY,), "the registry", partial(answers, self._loopback))

    def _on_podmans_ipv6(self, registry: Container) -> Work:
        """podman's own network has no IPv6 to forward a port to, so a twin on the host's serves the same folder."""
        folder, (loopback, outer) = self.layout.services / REGISTRY, registry.ports
        registry = replace(registry, ports=(loopback,), mounts=(Mount(folder, "/var/lib/registry"),))
        # It reads the values as YAML.
        env = {"REGISTRY_HTTP_ADDR": f"'[{outer.address}]:{outer.host}'", "REGISTRY_HTTP_DEBUG_ADDR": "127.0.0.1:0"}
        yield from ensure_folder(folder)
        yield from self.runtime.ensure_running(registry)
        twin = replace(registry, name=IPV6_REGISTRY, ports=(), host_network=True, env=env)
        yield from self.runtime.ensure_running(twin)

    def _mirror(self, images: list[Image]) -> Work:
        """In turn, so that a layer that they share is compressed only once."""
        runtime = self.runtime
        for image in images:
            now = [runtime.store.id(self.catalog.reference(image)), self.digest(image)] if runtime.answers else []
            if None in now or self.ledger.get(facts.MIRRORED.of(image.name)) != now:
                yield Change("create", f"image {self.catalog.mirrored(image)}", partial(self._push, image))

    def _push(self, image: Image) -> None:
        store, source = self.runtime.store, self.catalog.reference(image)
        target = f"{self._loopback}/{self.catalog.path(image)}"
        store.tag(source, target)
        try:
            digest = store.push(target)
        finally:
            store.untag(target)
        self.ledger.set(facts.MIRRORED.of(image.name), [store.id(source), digest])
