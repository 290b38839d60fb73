"""What Ironic has in every host lab."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from devenv.backends.files import File
from devenv.backends.ironic_api import IronicError
from devenv.engine.steps import Step, Work
from devenv.engine.waiting import NotYetError
from devenv.phases.host.ironic.variables import certificate_hosts, image_variables
from devenv.phases.host.part import HostPart, Image


class HostIronic(HostPart, ABC):
    """A subclass adds the steps `ironic` and `dhcp`."""

    @property
    @abstractmethod
    def was_started(self) -> bool: ...

    @property
    def keepalived_image(self) -> Image:
        users = self.site.ironic_image.users
        return Image("IRONIC_KEEPALIVED", self.settings.ironic_keepalived_image, users)

    def images(self) -> Iterator[Image]:
        yield from (self.site.ironic_image, self.keepalived_image)

    def steps(self) -> Iterator[Step]:
        yield Step("credentials", "launch", self._credentials, ("folder",))

    def files(self) -> Iterator[File]:
        text = "".join(f"{name}={value}\n" for name, value in image_variables(self.lab).items())
        yield File(self.site.layout.ironic / "ironic-vars.env", text)

    def warnings(self) -> Iterator[str]:
        if self.settings.ironic_reverse_proxy_setup and not self.settings.ironic_tls_setup:
            yield "IRONIC_REVERSE_PROXY_SETUP has no effect without IRONIC_TLS_SETUP"

    def certificates(self) -> dict[str, str]:
        """Their texts, by their places under the image's /certs."""
        settings, sources = self.settings, {}
        if settings.ironic_tls_setup:
            sources["ironic/tls.crt"], sources["ironic/tls.key"] = settings.ironic_cert_file, settings.ironic_key_file
            sources["ca/ironic/tls.crt"] = settings.ironic_cacert_file
        if settings.ipxe_enable_tls:
            sources["ipxe/tls.crt"], sources["ipxe/tls.key"] = settings.ipxe_cert_file, settings.ipxe_key_file
        return {place: path.read_text() if path.exists() else "" for place, path in sources.items()}

    def is_ready(self) -> bool:
        try:
            return self.site.ironic.is_ready()
        except IronicError as error:
            if error.status < 500:
                raise
            raise NotYetError(f"httpd answered {error.status}") from error

    def _credentials(self) -> Work:
        site = self.site
        yield from site.credentials.work(certificate_hosts(self.lab))
        yield from site.credentials.clouds_file(site.layout.clouds, self.lab.ironic_origin).changes()
