"""MariaDB, as a container on the host, wherever Ironic runs."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from devenv.backends.containers import Container
from devenv.backends.machine import port_answers
from devenv.config.values import url_host
from devenv.core import Steps, facts
from devenv.engine import Change, Step, Wait, Work
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.part import HostPart, Image, Listener
from devenv.labs.host.runtime import Runtime

MARIADB, PORT = "mariadb", 3306
NAME = USER = "ironic"


@dataclass
class Database(HostPart):
    runtime: Runtime
    catalog: ImageCatalog

    @property
    def address(self) -> str:
        return str(self.settings.bare_metal_provisioner_ip) if self.lab.ironic_is_a_pod else "127.0.0.1"

    @property
    def host(self) -> str:
        """As in a URL."""
        return url_host(self.settings.bare_metal_provisioner_ip) if self.lab.ironic_is_a_pod else self.address

    @property
    def password(self) -> str:
        return self.ledger.get(facts.DATABASE_PASSWORD)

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
        needs = Steps.LINKS, *(image.step for image in self.images())
        yield Step(Steps.DATABASE, "launch", self._ensure_running, needs)

    def validate(self) -> None:
        if self.settings.ironic_use_mariadb:
            self.runtime.refuse_foreign(MARIADB)

    @property
    def _image(self) -> Image:
        return Image("MARIADB", self.settings.mariadb_image)

    def _ensure_running(self) -> Work:
        runtime = self.runtime
        if not self.settings.ironic_use_mariadb:
            yield from runtime.ensure_removed(MARIADB)
            return
        if not self.password:
            save = partial(self.ledger.set, facts.DATABASE_PASSWORD, secrets.token_hex(16))
            yield Change("create", "the database's password", save)
        container = Container(
            MARIADB,
            self.catalog.reference(self._image),
            command=(f"--bind-address={self.address}",),
            env=self.account | {"MARIADB_RANDOM_ROOT_PASSWORD": "yes"},
            host_network=True,
            restarts=True,
        )
        yield from runtime.ensure_running(container)
        yield Wait(runtime.wait, (MARIADB,), "MariaDB", partial(port_answers, PORT, self.address))
