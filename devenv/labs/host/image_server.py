"""The container `httpd-infra`, and the node image that it serves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from devenv.backends.cache import Artifact
from devenv.backends.containers import Container, Mount
from devenv.components import prepare
from devenv.components.images import boot_files
from devenv.components.images.http_images import NodeImages
from devenv.config.areas.images import builds_node_image
from devenv.core import Check, Probe, Steps, Transport
from devenv.engine import Change, Step, Wait, Work, scope
from devenv.errors import DevenvError, InterruptError
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.part import HostPart, Image, Listener
from devenv.labs.host.runtime import Runtime

HTTPD = "httpd-infra"


@dataclass
class ImageServer(HostPart):
    transport: Transport
    runtime: Runtime
    catalog: ImageCatalog

    _has_failed = False

    @cached_property
    def node_images(self) -> NodeImages:
        s = self.settings
        is_local = not builds_node_image(s) and not s.image_location.startswith(("http://", "https://"))
        is_wanted = self.lab.boots_agents and (is_local or not s.skip_node_image_prepull)
        names = (s.image_name, s.raw_image_name) if is_wanted else ()
        return NodeImages(self.context, [name for name in names if name not in boot_files.built_images(self.lab)])

    def images(self) -> Iterator[Image]:
        yield self.catalog.ironic

    def listeners(self) -> Iterator[Listener]:
        yield Listener(HTTPD, self.settings.bare_metal_provisioner_ip, 80)

    def steps(self) -> Iterator[Step]:
        yield Step("node-image", "prepare", self._ensure_fetched, (Steps.PACKAGES,), prepare.SLOW_NETWORK_SECONDS)
        needs = "node-image", Steps.FOLDER, Steps.IMAGES
        yield Step("served-image", "configure", self._ensure_served, needs)
        yield Step(Steps.IMAGE_SERVER, "configure", self._server, (self.catalog.ironic.step, Steps.FOLDER, Steps.LINKS))

    def checks(self) -> Iterator[Check]:
        yield Check("the image server answers", self._answers)

    def probes(self) -> Iterator[Probe]:
        yield Probe(HTTPD, self._answers)

    def validate(self) -> None:
        self.runtime.refuse_foreign(HTTPD)

    def warnings(self) -> Iterator[str]:
        if (artifact := self.node_images.artifact) and not artifact.ready:
            yield f"the lab lacks the node image {artifact.name}, which only `devenv provision cluster` needs"

    def _ensure_fetched(self) -> Work:
        if (artifact := self.node_images.artifact) and not artifact.ready:
            yield Change("create", f"{artifact.name} in the cache", partial(self._try_to_fetch, artifact))

    def _try_to_fetch(self, artifact: Artifact) -> None:
        try:
            artifact.ensure()
        except InterruptError:
            raise
        except DevenvError as error:
            self._has_failed = True
            scope.notice(f"the lab goes on without the node image: {error.message}")

    def _ensure_served(self) -> Work:
        if not self._has_failed:
            yield from self.node_images.ensure_served()

    def _server(self) -> Work:
        settings = self.settings
        env = {
            "PROVISIONING_IP": str(settings.bare_metal_provisioner_ip),
            "PROVISIONING_INTERFACE": settings.bare_metal_provisioner_interface,
            "HTTP_PORT": "80",
            "LISTEN_ALL_INTERFACES": "false",
        }
        # Not the whole of /shared, where it would write its own boot script over Ironic's.
        mounts = (Mount(self.layout.images, "/shared/html/images"),)
        image = self.catalog.reference(self.catalog.ironic)
        yield from self.runtime.ensure_running(
            Container(HTTPD, image, ("/bin/runhttpd",), env=env, mounts=mounts, host_network=True, restarts=True)
        )
        yield Wait(self.runtime.wait, (HTTPD,), self.lab.image_server, self._answers)

    def _answers(self) -> bool:
        return bool(self.transport.ask("HEAD", f"{self.lab.image_server}/images/"))
