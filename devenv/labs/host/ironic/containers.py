"""Ironic as upstream's containers on the host, under the names that its users' scripts know."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from devenv.backends.cache import fingerprint
from devenv.backends.containers import Container, Mount
from devenv.backends.files import PRIVATE, SECRET, File, absent, present, present_for_all, written
from devenv.engine.steps import Confirm, Step, Together, Work
from devenv.helper import interfaces
from devenv.phases import dhcp, folder
from devenv.phases.host.ironic.base import HostIronic
from devenv.phases.host.ironic.variables import image_variables, lasting_database, option_variables
from devenv.phases.host.part import Image, Listener
from devenv.phases.proxies import proxies

IRONIC, HTTPD, DNSMASQ, LOG_WATCH = "ironic", "httpd", "dnsmasq", "ironic-log-watch"
KEEPALIVED = "ironic-endpoint-keepalived"
FIRMWARE = "custom_ipxe_firmware"
MADE_IN_SHARED = ("tftpboot", "log", "tmp", "ironic.sock", "ironic_prometheus_exporter", "ironic-vars.env")


class IronicContainers(HostIronic):
    @property
    def was_started(self) -> bool:
        return self.site.runtime.has_started(HTTPD)

    def listeners(self) -> Iterator[Listener]:
        address, settings = self.lab.ironic_address, self.settings
        yield from (Listener(HTTPD, address, port) for port in (settings.http_port, settings.ironic_api_port))
        yield Listener(DNSMASQ, address, dhcp.TFTP_PORT, "udp")

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield Step("keepalived", "launch", self._keepalived, (self.keepalived_image.step, "bridges"))
        needs = self.site.ironic_image.step, "credentials", "keepalived", "database", "ipxe"
        yield Step("ironic", "launch", self._ironic, needs)
        yield Step("dhcp", "launch", self._dhcp, ("ironic", "firewall", "vlans"))

    def refuse(self) -> None:
        self.site.runtime.refuse_foreign(IRONIC, HTTPD, DNSMASQ, LOG_WATCH, KEEPALIVED)

    def _container(self, name: str, image: Image) -> Container:
        return Container(name, self.site.images_in_use.reference(image), host_network=True, restarts=True)

    def _keepalived(self) -> Work:
        interface, address = self.settings.bare_metal_provisioner_interface, str(self.lab.ironic_address)

        def holds_the_address() -> bool:
            return any(a.partition("/")[0] == address for a in interfaces.addresses_by_interface().get(interface, []))

        # In memory, because after a restart the daemon would take its own old process id for a rival's.
        env = {"PROVISIONING_IP": address, "PROVISIONING_INTERFACE": interface, "CUSTOM_DATA_DIR": "/dev/shm"}
        container = replace(self._container(KEEPALIVED, self.keepalived_image), env=env, privileged=True)
        yield from self.site.runtime.running(container)
        yield Confirm(partial(self.site.runtime.wait, (KEEPALIVED,), f"the address {address}", holds_the_address))

    def _certificates(self) -> list[File]:
        """Copies in the image's layout. It watches a folder for changes, and would not see those of a mounted file."""
        root = self.site.layout.services / "ironic/certs"
        return [File(root / place, text, SECRET) for place, text in self.certificates().items()]

    @property
    def _sqlite_folder(self) -> Path:
        """Named after the image, because Ironic cannot move a SQLite file to another release's schema."""
        site = self.site
        image = site.runtime.store.id(site.images_in_use.reference(site.ironic_image)) if site.runtime.answers else ""
        return site.layout.services / "ironic/databases" / fingerprint(image or "")

    def _sqlite(self) -> Work:
        wanted = [] if self.settings.ironic_use_mariadb else [self._sqlite_folder]
        yield from absent(set(self._sqlite_folder.parent.glob("*")) - {*wanted})
        for path in wanted:
            yield from present(path, PRIVATE)  # It holds the BMCs' passwords.

    def _service(self, name: str) -> Container:
        site, settings, certificates = self.site, self.settings, self._certificates()
        mounts, inputs = [Mount(site.layout.ironic, "/shared")], []
        if name != DNSMASQ and settings.ironic_basic_auth:
            mounts.append(Mount(site.credentials.htpasswd.path, "/auth/ironic/htpasswd", read_only=True))
            inputs.append(site.credentials.htpasswd.text)
        for place in dict.fromkeys(Path(place).parent for place in self.certificates()):
            mounts.append(Mount(site.layout.services / "ironic/certs" / place, f"/certs/{place}", read_only=True))
        if name != IRONIC and settings.build_ipxe:
            inputs.append(site.ipxe.artifact.path.name)  # They copy the firmware as they start.
        database = {}
        if name == IRONIC and settings.ironic_use_mariadb:
            database = site.database.account
        elif name == IRONIC:
            mounts.append(Mount(self._sqlite_folder, "/database"))
            database = option_variables(lasting_database(self.lab, "/database/ironic.sqlite"))
        if name != DNSMASQ and settings.restart_container_certificate_updated:
            inputs += [file.text for file in certificates]
        return replace(
            self._container(name, site.ironic_image),
            entrypoint=(f"/bin/run{name}",),
            env=image_variables(self.lab) | proxies(self.lab) | database,
            mounts=tuple(mounts),
            privileged=name == DNSMASQ,
            revision=fingerprint(*inputs),
        )

    def _ironic(self) -> Work:
        site, shared = self.site, self.site.layout.ironic
        yield Confirm(partial(self._claim, [shared / name for name in MADE_IN_SHARED]))
        yield from written([*self.files(), *self._certificates()])
        yield from present(shared / "tmp")
        yield from present_for_all(site.layout.virtual_media)
        yield from self._sqlite()
        if self.settings.build_ipxe:
            yield Confirm(partial(self._claim, [shared / FIRMWARE]))
            yield from site.ipxe.installed(shared / FIRMWARE)
        elif site.ledger.owns(folder.PATH, shared / FIRMWARE):
            yield from absent([shared / FIRMWARE])
        log_watch = replace(
            self._container(LOG_WATCH, site.ironic_image),
            entrypoint=("/bin/runlogwatch.sh",),
            mounts=(Mount(shared, "/shared"),),
        )
        containers = (*map(self._service, (IRONIC, HTTPD, DNSMASQ)), log_watch)
        yield Together(change for container in containers for change in site.runtime.running(container))
        yield Confirm(partial(site.runtime.wait, (IRONIC, HTTPD), "Ironic's conductor", self.is_ready, timeout=500))

    def _claim(self, paths: list[Path]) -> None:
        for path in paths:
            if not os.path.lexists(path):
                self.site.ledger.claim(folder.PATH, path)

    def _dhcp(self) -> Work:
        yield Confirm(partial(self.site.runtime.wait, (DNSMASQ,), "the DHCP server", partial(dhcp.listens, self.site)))
