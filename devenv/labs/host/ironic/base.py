"""What Ironic has in every host lab."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from devenv.backends.files import SECRET, File
from devenv.backends.ironic_api import IronicApi, IronicError
from devenv.backends.web import LabClient
from devenv.components.images.ipxe import IpxeBuild
from devenv.core import Steps, Transport
from devenv.core.transport import ironic_client
from devenv.engine import NotYetError, Step, Work
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.clusters.base import Cluster
from devenv.labs.host.ironic.database import Database
from devenv.labs.host.ironic.variables import certificate_hosts, image_variables
from devenv.labs.host.part import HostPart, Image
from devenv.labs.host.runtime import Runtime


@dataclass
class HostIronic(HostPart, ABC):
    """A subclass adds the steps `ironic` and `dhcp`."""

    transport: Transport
    runtime: Runtime
    cluster: Cluster
    catalog: ImageCatalog
    database: Database
    ipxe: IpxeBuild

    @property
    @abstractmethod
    def was_started(self) -> bool: ...

    @abstractmethod
    def ensure_removed(self) -> Work:
        """Ends when nothing of it runs."""

    @cached_property
    def api(self) -> IronicApi:
        def connect() -> LabClient:
            """Until the lab has started Ironic, whatever answers at its address is somebody else's."""
            if not self.was_started:
                raise NotYetError("this lab has not started Ironic")
            return ironic_client(self.context, self.transport)

        return IronicApi(connect)

    @property
    def keepalived_image(self) -> Image:
        return Image("IRONIC_KEEPALIVED", self.settings.ironic_keepalived_image, self.catalog.ironic.users)

    @property
    def keepalived_variables(self) -> dict[str, str]:
        return {"PROVISIONING_IP": str(self.lab.ironic_address), "PROVISIONING_INTERFACE": self.lab.ironic_interface}

    def images(self) -> Iterator[Image]:
        yield from (self.catalog.ironic, self.keepalived_image)

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.CREDENTIALS, "launch", self._credentials, (Steps.FOLDER,))

    def files(self) -> Iterator[File]:
        text = "".join(f"{name}={value}\n" for name, value in image_variables(self.lab).items())
        yield self._file_with_options("ironic-vars.env", text)

    def _file_with_options(self, name: str, text: str) -> File:
        """An option that the user overrides may be a password."""
        path = self.layout.ironic / name
        return File(path, text, SECRET) if self.settings.ironic_overrides else File(path, text)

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
            return self.api.is_ready()
        except IronicError as error:
            if error.status < 500:
                raise
            raise NotYetError(f"httpd answered {error.status}") from error

    def _credentials(self) -> Work:
        yield from self.credentials.ensure_saved(certificate_hosts(self.lab))
        yield from self.credentials.clouds_file(self.layout.clouds, self.lab.ironic_origin).changes()
