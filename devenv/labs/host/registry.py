"""The container images that the lab uses: pulled or built, and mirrored in the lab's registry."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from devenv.backends.containers import Container, Mount, Port
from devenv.backends.containers.images import split_reference
from devenv.backends.files import present
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.engine.waiting import NotYetError
from devenv.errors import UsageError
from devenv.model.networks import Address
from devenv.phases import ipxe
from devenv.phases.host.builds import local_build
from devenv.phases.host.part import HostPart, Image, Listener
from devenv.phases.prepare import SLOW_NETWORK_SECONDS

REGISTRY, IPV6_REGISTRY = "registry", "registry-ipv6"
IPV6_ALIAS = "registry.devenv.internal"
MANIFEST_TYPES = ",".join(
    f"application/vnd.{kind}+json"
    for kind in (
        *("oci.image.manifest.v1", "oci.image.index.v1"),
        *("docker.distribution.manifest.v2", "docker.distribution.manifest.list.v2"),
    )
)


class LabImages(HostPart):
    @cached_property
    def all(self) -> dict[str, Image]:
        """A local image that the lab itself does not run is still built and mirrored, for the user's manifests."""
        images = {image.name: image for part in self.site.host_parts for image in part.images()}
        for name, folder in self._local_images.items():
            image = images.get(name, Image(name, ""))
            images[name] = replace(image, build=image.build or local_build(self.site, name, folder))
        mirrors_for_pods = self.site.cluster.pulls_from_the_lab
        return {name: image for name, image in images.items() if mirrors_for_pods or image.users != "pods"}

    @property
    def _local_images(self) -> dict[str, Path]:
        return {name: folder for name, folder in self.settings.local_images.items() if name != ipxe.BUILDER}

    @property
    def address(self) -> Address:
        """The registry's."""
        try:
            return ip_address(urlsplit(f"//{self.settings.registry}").hostname or "")
        except ValueError as error:
            raise UsageError(f"REGISTRY is {self.settings.registry}; allowed: an address of this host") from error

    @property
    def registry_for_nodes(self) -> str:
        """Some releases of containerd take no IPv6 address in an image's name. The node's mirror resolves the alias."""
        return self.settings.registry if self.address.version == 4 else IPV6_ALIAS

    def reference(self, image: Image) -> str:
        """Its name on the host's engine."""
        return build.reference if (build := self.all[image.name].build) else image.published

    def mirrored(self, image: Image) -> str:
        """Its name in the lab's registry, as the cluster's nodes reach that."""
        return f"{self.registry_for_nodes}/{self._path(image)}"

    def for_pods(self, image: Image) -> str:
        """By digest, so that a new build is a new rollout, and a pod's status proves which one it runs."""
        if image.name not in self.all:
            return image.published
        digest = self.site.ledger.fact(f"mirrored {image.name}", [None, None])[1]
        return f"{self.mirrored(image)}@{digest}" if digest else self.mirrored(image)

    def digest(self, image: Image) -> str | None:
        """What the lab's registry holds under that name."""
        repository, tag = split_reference(self._path(image))
        try:
            with self.site.http(f"http://{self._loopback}") as client:
                answer = client.head(f"/v2/{repository}/manifests/{tag}", headers={"Accept": MANIFEST_TYPES})
        except NotYetError:
            return None
        return str(answer.headers["Docker-Content-Digest"]) if answer.is_success else None

    def images(self) -> Iterator[Image]:
        yield self._registry_image

    def listeners(self) -> Iterator[Listener]:
        return (Listener(REGISTRY, port.address, port.host) for port in self._ports())

    def steps(self) -> Iterator[Step]:
        for image in self.all.values():
            yield Step(image.step, "prepare", partial(self.obtained, image), ("engine",), SLOW_NETWORK_SECONDS)
        yield Step(REGISTRY, "launch", self._registry, (self._registry_image.step, "bridges"))
        # Compressing takes processors, so what no pod waits for gives way to the starting cluster.
        for name, users, after in ("pod-mirror", "pods", [REGISTRY]), ("mirror", "host", ["pod-mirror", "cluster"]):
            images = [image for image in self.all.values() if image.users == users]
            needs = (*after, *(image.step for image in images))
            yield Step(name, "launch", partial(self._mirror, images), needs, SLOW_NETWORK_SECONDS)

    def refuse(self) -> None:
        self.site.runtime.refuse_foreign(REGISTRY, IPV6_REGISTRY)
        self._ports()
        for image in self.all.values():
            if image.build:
                image.build.refuse()

    def warnings(self) -> Iterator[str]:
        for image in self.all.values():
            if image.build:
                yield from image.build.warnings()

    def variables(self) -> dict[str, str]:
        return {f"{name}_IMAGE": self.mirrored(self.all[name]) for name in self._local_images.keys() & self.all}

    def obtained(self, image: Image) -> Work:
        """A published image that the engine has is not pulled again."""
        runtime, platform = self.site.runtime, self.settings.local_container_platform
        if build := self.all[image.name].build:
            yield from build.changes()
        elif not runtime.answers or runtime.store.id(image.published) is None:
            yield Change(
                "create", f"image {image.published}", lambda: runtime.store.pull(image.published, platform=platform)
            )

    def pushed(self, image: Image) -> Iterator[Change]:
        runtime = self.site.runtime
        now = [runtime.store.id(self.reference(image)), self.digest(image)] if runtime.answers else []
        if self.site.ledger.fact(f"mirrored {image.name}") != now:
            yield Change("create", f"image {self.mirrored(image)}", partial(self._push, image))

    @property
    def _registry_image(self) -> Image:
        return Image("DOCKER_REGISTRY", self.settings.docker_registry_image, "host alone")

    @property
    def _loopback(self) -> str:
        """The engines push over plain HTTP to a loopback address, and to no other unless they are configured to."""
        return f"127.0.0.1:{self._ports()[0].host}"

    def _path(self, image: Image) -> str:
        return f"localimages/{self.reference(image).partition('@')[0].rpartition('/')[2]}"

    def _ports(self) -> tuple[Port, ...]:
        port = urlsplit(f"//{self.settings.registry}").port or 80
        return tuple(Port(host, port, 5000) for host in dict.fromkeys(["127.0.0.1", str(self.address)]))

    def _registry(self) -> Work:
        def answers(origin: str) -> bool:
            with self.site.http(f"http://{origin}") as client:
                return client.get("/v2/").is_success

        runtime, image = self.site.runtime, self.reference(self._registry_image)
        registry = Container(REGISTRY, image, ports=self._ports(), restarts=True)
        if self.settings.container_runtime == "podman" and self.address.version == 6:
            yield from self._on_podmans_ipv6(registry)
            probe = partial(answers, self.settings.registry)
            yield Confirm(partial(runtime.wait, (IPV6_REGISTRY,), "the registry on IPv6", probe))
        else:
            yield from runtime.removed(IPV6_REGISTRY)
            yield from runtime.running(registry)
        yield Confirm(partial(runtime.wait, (REGISTRY,), "the registry", partial(answers, self._loopback)))

    def _on_podmans_ipv6(self, registry: Container) -> Work:
        """podman's own network has no IPv6 to forward a port to, so a twin on the host's serves the same folder."""
        folder, (loopback, outer) = self.site.layout.services / REGISTRY, registry.ports
        registry = replace(registry, ports=(loopback,), mounts=(Mount(folder, "/var/lib/registry"),))
        # It reads the values as YAML.
        env = {"REGISTRY_HTTP_ADDR": f"'[{outer.address}]:{outer.host}'", "REGISTRY_HTTP_DEBUG_ADDR": "127.0.0.1:0"}
        yield from present(folder)
        yield from self.site.runtime.running(registry)
        yield from self.site.runtime.running(
            replace(registry, name=IPV6_REGISTRY, ports=(), host_network=True, env=env)
        )

    def _mirror(self, images: list[Image]) -> Work:
        """In turn, so that a layer that they share is compressed only once."""
        for image in images:
            yield from self.pushed(image)

    def _push(self, image: Image) -> None:
        store, source = self.site.runtime.store, self.reference(image)
        target = f"{self._loopback}/{self._path(image)}"
        store.tag(source, target)
        try:
            digest = store.push(target)
        finally:
            store.untag(target)
        self.site.ledger.record(**{f"mirrored {image.name}": [store.id(source), digest]})
