"""MariaDB, as a container on the host, wherever Ironic runs."""

import secrets
from collections.abc import Iterator
from functools import partial

from devenv.backends.containers import Container
from devenv.backends.machine import port_answers
from devenv.config.values import url_host
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.phases.host.part import HostPart, Image, Listener

MARIADB, PORT = "mariadb", 3306
NAME = USER = "ironic"


class Database(HostPart):
    @property
    def address(self) -> str:
        return str(self.settings.bare_metal_provisioner_ip) if self.site.ironic_is_a_pod else "127.0.0.1"

    @property
    def host(self) -> str:
        """As in a URL."""
        return url_host(self.settings.bare_metal_provisioner_ip) if self.site.ironic_is_a_pod else self.address

    @property
    def password(self) -> str:
        return str(self.site.ledger.fact("database password", ""))

    @property
    def account(self) -> dict[str, str]:
        return {"MARIADB_DATABASE": NAME, "MARIADB_USER": USER, "MARIADB_PASSWORD": self.password}

    def images(self) -> Iterator[Image]:
        if self.settings.ironic_use_mariadb:
            yield self._image

    def listeners(self) -> Iterator[Listener]:
        if self.settings.ironic_use_mariadb:
            yield Listener(MARIADB, self.address, PORT)

    def steps(self) -> Iterator[Step]:
        yield Step("database", "launch", self._running, (self._image.step, "links"))

    def refuse(self) -> None:
        if self.settings.ironic_use_mariadb:
            self.site.runtime.refuse_foreign(MARIADB)

    @property
    def _image(self) -> Image:
        return Image("MARIADB", self.settings.mariadb_image)

    def _running(self) -> Work:
        runtime = self.site.runtime
        if not self.settings.ironic_use_mariadb:
            yield from runtime.removed(MARIADB)
            return
        if not self.password:
            password = {"database password": secrets.token_hex(16)}
            yield Change("create", "the database's password", partial(self.site.ledger.record, **password))
        container = Container(
            MARIADB,
            self.site.images_in_use.reference(self._image),
            command=(f"--bind-address={self.address}",),
            env=self.account | {"MARIADB_RANDOM_ROOT_PASSWORD": "yes"},
            host_network=True,
            restarts=True,
        )
        yield from runtime.running(container)
        yield Confirm(partial(runtime.wait, (MARIADB,), "MariaDB", partial(port_answers, PORT, self.address)))
