"""The container `httpd-infra`, and the node image that it serves."""

from collections.abc import Iterator
from functools import cached_property, partial

from devenv.backends.cache import Artifact
from devenv.backends.containers import Container, Mount
from devenv.backends.node_image import copied_sparsely, node_image, served_names
from devenv.engine.steps import Confirm, Step, Work
from devenv.phases import prepare
from devenv.phases.host.part import HostPart, Image, Listener
from devenv.phases.site import Check

HTTPD = "httpd-infra"


class ImageServer(HostPart):
    @cached_property
    def node_image(self) -> Artifact | None:
        s = self.settings
        is_local = not s.image_location.startswith(("http://", "https://"))
        if not self.lab.boots_agents or (s.skip_node_image_prepull and not is_local):
            return None
        return node_image(s.devenv_cache_dir, s.image_location, s.image_name, s.raw_image_name)

    def images(self) -> Iterator[Image]:
        yield self.site.ironic_image

    def listeners(self) -> Iterator[Listener]:
        yield Listener(HTTPD, self.settings.bare_metal_provisioner_ip, 80)

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("node-image", [self.node_image])
        yield Step("served-image", "configure", self._serve_node_image, ("node-image", "folder", "images"))
        yield Step("image-server", "configure", self._server, (self.site.ironic_image.step, "folder", "links"))

    def checks(self) -> Iterator[Check]:
        yield Check("the image server answers", self._answers)

    def refuse(self) -> None:
        self.site.runtime.refuse_foreign(HTTPD)

    def _serve_node_image(self) -> Work:
        if self.node_image is None:
            return
        for name in served_names(self.settings.image_name, self.settings.raw_image_name):
            source, target = self.node_image.path / name, self.site.layout.images / name
            if name not in prepare.built_images(self.lab):
                yield from copied_sparsely(source, target)

    def _server(self) -> Work:
        site, settings = self.site, self.settings
        env = {
            "PROVISIONING_IP": str(settings.bare_metal_provisioner_ip),
            "PROVISIONING_INTERFACE": settings.bare_metal_provisioner_interface,
            "HTTP_PORT": "80",
            "LISTEN_ALL_INTERFACES": "false",
        }
        # Not the whole of /shared, where it would write its own boot script over Ironic's.
        mounts = (Mount(site.layout.images, "/shared/html/images"),)
        image = site.images_in_use.reference(site.ironic_image)
        yield from site.runtime.running(
            Container(HTTPD, image, ("/bin/runhttpd",), env=env, mounts=mounts, host_network=True, restarts=True)
        )
        yield Confirm(partial(site.runtime.wait, (HTTPD,), self.lab.image_server, self._answers))

    def _answers(self) -> bool:
        with self.site.http(self.lab.image_server) as client:
            return bool(client.head("/images/"))
