"""The container `httpd-infra`, and the node image that it serves."""

from collections.abc import Iterator
from functools import cached_property, partial

from devenv.backends.containers import Container, Mount
from devenv.engine.steps import Confirm, Step, Work
from devenv.phases import prepare
from devenv.phases.host.part import HostPart, Image, Listener
from devenv.phases.served import NodeImages
from devenv.phases.site import Check

HTTPD = "httpd-infra"


class ImageServer(HostPart):
    @cached_property
    def node_images(self) -> NodeImages:
        s = self.settings
        is_local = not s.image_location.startswith(("http://", "https://"))
        is_wanted = self.lab.boots_agents and (is_local or not s.skip_node_image_prepull)
        names = (s.image_name, s.raw_image_name) if is_wanted else ()
        return NodeImages(self.site, [name for name in names if name not in prepare.built_images(self.lab)])

    def images(self) -> Iterator[Image]:
        yield self.site.ironic_image

    def listeners(self) -> Iterator[Listener]:
        yield Listener(HTTPD, self.settings.bare_metal_provisioner_ip, 80)

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("node-image", [self.node_images.artifact])
        yield Step("served-image", "configure", self.node_images.served, ("node-image", "folder", "images"))
        yield Step("image-server", "configure", self._server, (self.site.ironic_image.step, "folder", "links"))

    def checks(self) -> Iterator[Check]:
        yield Check("the image server answers", self._answers)

    def refuse(self) -> None:
        self.site.runtime.refuse_foreign(HTTPD)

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
