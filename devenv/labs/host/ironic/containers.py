"""Ironic as upstream's containers on the host, under the names that its users' scripts know."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from devenv.backends import files, host_links
from devenv.backends.cache import fingerprint
from devenv.backends.containers import Container, Mount
from devenv.backends.files import PRIVATE, SECRET, File
from devenv.components.network.links import TFTP_PORT
from devenv.core import Probe, Steps, kinds
from devenv.core.proxies import proxies
from devenv.engine import Record, Step, Together, Wait, Work
from devenv.labs.host.ironic.base import HostIronic
from devenv.labs.host.ironic.variables import image_variables, lasting_database, option_variables
from devenv.labs.host.part import Image, Listener

IRONIC, HTTPD, DNSMASQ, LOG_WATCH = "ironic", "httpd", "dnsmasq", "ironic-log-watch"
KEEPALIVED = "ironic-endpoint-keepalived"
DATABASES = "ironic/databases"
FIRMWARE = "custom_ipxe_firmware"
MADE_IN_SHARED = ("tftpboot", "log", "tmp", "ironic.sock", "ironic_prometheus_exporter", "ironic-vars.env")


class IronicContainers(HostIronic):
    @property
    def was_started(self) -> bool:
        return self.runtime.has_started(HTTPD)

    def listeners(self) -> Iterator[Listener]:
        address, settings = self.lab.ironic_address, self.settings
        yield from (Listener(HTTPD, address, port) for port in (settings.http_port, settings.ironic_api_port))
        yield Listener(DNSMASQ, address, TFTP_PORT, "udp")

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield Step("keepalived", "launch", self._keepalived, (self.keepalived_image.step, Steps.BRIDGES))
        needs = self.catalog.ironic.step, Steps.CREDENTIALS, "keepalived", Steps.DATABASE
        yield Step(Steps.IRONIC, "launch", self._ironic, needs, after=(Steps.IPXE,))
        yield Step(Steps.DHCP, "launch", self._dhcp, (Steps.IRONIC, Steps.FIREWALL, Steps.VLANS))

    def probes(self) -> Iterator[Probe]:
        yield Probe(HTTPD, self.transport.answers(f"{self.lab.boot_server}/"), behind=(KEEPALIVED,))
        yield Probe(IRONIC, self.is_ready, behind=(KEEPALIVED, HTTPD))

    def validate(self) -> None:
        self.runtime.refuse_foreign(IRONIC, HTTPD, DNSMASQ, LOG_WATCH, KEEPALIVED)

    def ensure_removed(self) -> Work:
        names = IRONIC, HTTPD, DNSMASQ, LOG_WATCH, KEEPALIVED
        yield Together(change for name in names for change in self.runtime.ensure_removed(name))

    def _container(self, name: str, image: Image) -> Container:
        return Container(name, self.catalog.reference(image), host_network=True, restarts=True)

    def _keepalived(self) -> Work:
        interface, address = self.settings.bare_metal_provisioner_interface, str(self.lab.ironic_address)

        def holds_the_address() -> bool:
            return any(a.partition("/")[0] == address for a in host_links.addresses_by_interface().get(interface, []))

        # In memory, because after a restart the daemon would take its own old process id for a rival's.
        env = self.keepalived_variables | {"CUSTOM_DATA_DIR": "/dev/shm"}
        container = replace(self._container(KEEPALIVED, self.keepalived_image), env=env, privileged=True)
        yield from self.runtime.ensure_running(container)
        yield Wait(self.runtime.wait, (KEEPALIVED,), f"the address {address}", holds_the_address)

    def _certificates(self) -> list[File]:
        """Copies in the image's layout. It watches a folder for changes, and would not see those of a mounted file."""
        root = self.layout.services / "ironic/certs"
        return [File(root / place, text, SECRET) for place, text in self.certificates().items()]

    @property
    def _sqlite_folder(self) -> Path:
        """Named after the image, because Ironic cannot move a SQLite file to another release's schema."""
        image = self.runtime.store.id(self.catalog.reference(self.catalog.ironic)) if self.runtime.answers else ""
        return self.layout.services / DATABASES / fingerprint(image or "")

    def _sqlite(self) -> Work:
        wanted = [] if self.settings.ironic_use_mariadb else [self._sqlite_folder]
        yield from files.ensure_absent(set(self._sqlite_folder.parent.glob("*")) - {*wanted})
        for path in wanted:
            yield from files.ensure_folder(path, PRIVATE)  # It holds the BMCs' passwords.

    def _service(self, name: str) -> Container:
        settings, certificates = self.settings, self._certificates()
        mounts, inputs = [Mount(self.layout.ironic, "/shared")], []
        if name != DNSMASQ and settings.ironic_basic_auth:
            mounts.append(Mount(self.credentials.htpasswd.path, "/auth/ironic/htpasswd", read_only=True))
            inputs.append(self.credentials.htpasswd.text)
        for place in dict.fromkeys(Path(place).parent for place in self.certificates()):
            mounts.append(Mount(self.layout.services / "ironic/certs" / place, f"/certs/{place}", read_only=True))
        if name != IRONIC and settings.build_ipxe:
            inputs.append(self.ipxe.artifact.path.name)  # They copy the firmware as they start.
        database = {}
        if name == IRONIC and settings.ironic_use_mariadb:
            database = self.database.account
        elif name == IRONIC:
            mounts.append(Mount(self._sqlite_folder, "/database"))
            database = option_variables(lasting_database(self.lab, "/database/ironic.sqlite"))
        if name != DNSMASQ and settings.restart_container_certificate_updated:
            inputs += [file.text for file in certificates]
        return replace(
            self._container(name, self.catalog.ironic),
            entrypoint=(f"/bin/run{name}",),
            env=image_variables(self.lab) | proxies(self.lab) | database,
            mounts=tuple(mounts),
            privileged=name == DNSMASQ,
            revision=fingerprint(*inputs),
        )

    def _ironic(self) -> Work:
        shared = self.layout.ironic
        yield Record(self._claim, [shared / name for name in MADE_IN_SHARED])
        yield from files.ensure_written([*self.files(), *self._certificates()])
        yield from files.ensure_folder(shared / "tmp")
        yield from files.ensure_folder(self.layout.virtual_media)
        yield from self._sqlite()
        if self.settings.build_ipxe:
            yield Record(self._claim, [shared / FIRMWARE])
            yield from self.ipxe.ensure_installed(shared / FIRMWARE)
        elif self.ledger.owns(kinds.PATH, shared / FIRMWARE):
            yield from files.ensure_absent([shared / FIRMWARE])
        log_watch = self._container(LOG_WATCH, self.catalog.ironic)
        log_watch = replace(log_watch, entrypoint=("/bin/runlogwatch.sh",), mounts=(Mount(shared, "/shared"),))
        containers = (*map(self._service, (IRONIC, HTTPD, DNSMASQ)), log_watch)
        yield Together(change for container in containers for change in self.runtime.ensure_running(container))
        yield Wait(self.runtime.wait, (IRONIC, HTTPD), "Ironic's conductor", self.is_ready, timeout=500)

    def _claim(self, paths: list[Path]) -> None:
        for path in paths:
            if not os.path.lexists(path):
                self.ledger.claim(kinds.PATH, path)

    def _dhcp(self) -> Work:
        yield Wait(self.runtime.wait, (DNSMASQ,), "the DHCP server", partial(self.transport.listens, "udp", TFTP_PORT))
