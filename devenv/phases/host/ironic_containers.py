"""Ironic as upstream's containers on the host, under the names that its users' scripts know."""

import os
import secrets
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from devenv.backends.cache import fingerprint
from devenv.backends.containers import Container, Mount
from devenv.backends.files import SECRET, File, present, written
from devenv.backends.ironic_api import IronicError
from devenv.backends.machine import port_answers
from devenv.engine.steps import Change, Confirm, Step, Together, Work
from devenv.engine.waiting import NotYetError
from devenv.helper import interfaces
from devenv.phases import folder
from devenv.phases.host.ironic_variables import certificate_hosts, image_variables, no_proxy
from devenv.phases.host.part import HostPart, Image, Listener

IRONIC, HTTPD, DNSMASQ, LOG_WATCH = "ironic", "httpd", "dnsmasq", "ironic-log-watch"
KEEPALIVED, MARIADB = "ironic-endpoint-keepalived", "mariadb"
TFTP_PORT, MARIADB_PORT = 69, 3306
MADE_IN_SHARED = ("tftpboot", "log", "tmp", "ironic.sock", "ironic-vars.env")


class IronicContainers(HostPart):
    def images(self) -> Iterator[Image]:
        yield from (self.site.ironic_image, self._keepalived_image)
        if self.settings.ironic_use_mariadb:
            yield self._mariadb_image

    def listeners(self) -> Iterator[Listener]:
        address, settings = self.lab.ironic_address, self.settings
        yield from (Listener(HTTPD, address, port) for port in (settings.http_port, settings.ironic_api_port))
        yield Listener(DNSMASQ, address, TFTP_PORT, "udp")
        if settings.ironic_use_mariadb:
            yield Listener(MARIADB, "127.0.0.1", MARIADB_PORT)

    def steps(self) -> Iterator[Step]:
        site = self.site
        yield Step("credentials", "launch", self._credentials, ("folder",))
        yield Step("keepalived", "launch", self._keepalived, (self._keepalived_image.step, "bridges"))
        yield Step("database", "launch", self._database, (self._mariadb_image.step, "machine"))
        yield Step("ironic", "launch", self._ironic, (site.ironic_image.step, "credentials", "keepalived", "database"))
        yield Step("dhcp", "launch", self._dhcp, ("ironic", "firewall", "vlans"))

    def files(self) -> Iterator[File]:
        text = "".join(f"{name}={value}\n" for name, value in image_variables(self.lab).items())
        yield File(self.site.layout.ironic / "ironic-vars.env", text)

    def warnings(self) -> Iterator[str]:
        if self.settings.ironic_reverse_proxy_setup and not self.settings.ironic_tls_setup:
            yield "IRONIC_REVERSE_PROXY_SETUP has no effect without IRONIC_TLS_SETUP"

    def refuse(self) -> None:
        database = [MARIADB] if self.settings.ironic_use_mariadb else []
        self.site.runtime.refuse_foreign(IRONIC, HTTPD, DNSMASQ, LOG_WATCH, KEEPALIVED, *database)

    @property
    def _keepalived_image(self) -> Image:
        return Image("IRONIC_KEEPALIVED", self.settings.ironic_keepalived_image)

    @property
    def _mariadb_image(self) -> Image:
        return Image("MARIADB", self.settings.mariadb_image)

    def _container(self, name: str, image: Image) -> Container:
        return Container(name, self.site.images_in_use.reference(image), host_network=True, restarts=True)

    def _credentials(self) -> Work:
        site = self.site
        yield from site.credentials.work(certificate_hosts(self.lab))
        yield from site.credentials.clouds_file(site.layout.clouds, self.lab.ironic_origin).changes()

    def _keepalived(self) -> Work:
        interface, address = self.settings.bare_metal_provisioner_interface, str(self.lab.ironic_address)

        def holds_the_address() -> bool:
            return any(a.partition("/")[0] == address for a in interfaces.addresses_by_interface().get(interface, []))

        env = {"PROVISIONING_IP": address, "PROVISIONING_INTERFACE": interface}
        container = replace(self._container(KEEPALIVED, self._keepalived_image), env=env, privileged=True)
        yield from self.site.runtime.running(container)
        yield Confirm(partial(self.site.runtime.wait, (KEEPALIVED,), f"the address {address}", holds_the_address))

    def _database_account(self) -> dict[str, str]:
        if not self.settings.ironic_use_mariadb:
            return {}
        password = self.site.ledger.fact("database password", "")
        return {"MARIADB_DATABASE": "ironic", "MARIADB_USER": "ironic", "MARIADB_PASSWORD": password}

    def _database(self) -> Work:
        ledger, runtime = self.site.ledger, self.site.runtime
        if not self.settings.ironic_use_mariadb:
            yield from runtime.removed(MARIADB)
            return
        if not ledger.fact("database password"):
            password = {"database password": secrets.token_hex(16)}
            yield Change("create", "the database's password", partial(ledger.record, **password))
        container = replace(
            self._container(MARIADB, self._mariadb_image),
            command=("--bind-address=127.0.0.1",),
            env=self._database_account() | {"MARIADB_RANDOM_ROOT_PASSWORD": "yes"},
        )
        yield from runtime.running(container)
        yield Confirm(partial(runtime.wait, (MARIADB,), "MariaDB", partial(port_answers, MARIADB_PORT)))

    def _certificates(self) -> list[File]:
        """Copies in the image's layout. It watches a folder for changes, and would not see those of a mounted file."""
        settings, root = self.settings, self.site.layout.services / "ironic/certs"
        sources = {
            "ironic/tls.crt": settings.ironic_cert_file,
            "ironic/tls.key": settings.ironic_key_file,
            "ca/ironic/tls.crt": settings.ironic_cacert_file,
        }
        wanted = sources.items() if settings.ironic_tls_setup else ()
        return [File(root / name, path.read_text() if path.exists() else "", SECRET) for name, path in wanted]

    def _service(self, name: str) -> Container:
        site, settings, certificates = self.site, self.settings, self._certificates()
        mounts, inputs = [Mount(site.layout.ironic, "/shared")], []
        if name != DNSMASQ and settings.ironic_basic_auth:
            mounts.append(Mount(site.credentials.htpasswd.path, "/auth/ironic/htpasswd", read_only=True))
            inputs.append(site.credentials.htpasswd.text)
        if certificates:
            root = site.layout.services / "ironic/certs"
            mounts += [Mount(root / part, f"/certs/{part}", read_only=True) for part in ("ironic", "ca/ironic")]
        if name != DNSMASQ and settings.restart_container_certificate_updated:
            inputs += [file.text for file in certificates]
        return replace(
            self._container(name, site.ironic_image),
            entrypoint=(f"/bin/run{name}",),
            env=image_variables(self.lab) | no_proxy(self.lab) | (self._database_account() if name == IRONIC else {}),
            mounts=tuple(mounts),
            privileged=name == DNSMASQ,
            revision=fingerprint(*inputs),
        )

    def _ironic(self) -> Work:
        site, shared = self.site, self.site.layout.ironic
        yield Confirm(partial(self._claim, [shared / name for name in MADE_IN_SHARED]))
        yield from written([*self.files(), *self._certificates()])
        yield from present(shared / "tmp")
        log_watch = replace(
            self._container(LOG_WATCH, site.ironic_image),
            entrypoint=("/bin/runlogwatch.sh",),
            mounts=(Mount(shared, "/shared"),),
        )
        containers = (*map(self._service, (IRONIC, HTTPD, DNSMASQ)), log_watch)
        yield Together(change for container in containers for change in site.runtime.running(container))
        yield Confirm(partial(site.runtime.wait, (IRONIC, HTTPD), "Ironic's conductor", self._is_ready, timeout=500))

    def _claim(self, paths: list[Path]) -> None:
        for path in paths:
            if not os.path.lexists(path):
                self.site.ledger.claim(folder.PATH, path)

    def _is_ready(self) -> bool:
        try:
            return self.site.ironic.is_ready()
        except IronicError as error:
            if error.status < 500:
                raise
            raise NotYetError(f"httpd answered {error.status}") from error

    def _dhcp(self) -> Work:
        # libvirt's own DHCP servers hold the DHCP ports too, but only this one serves TFTP.
        listens = partial(self.site.run, ["ss", "--no-header", "--udp", "--listening", f"sport = :{TFTP_PORT}"])
        yield Confirm(partial(self.site.runtime.wait, (DNSMASQ,), "the DHCP server", listens))
