"""One image on one host."""

import yaml

from devenv.backends.files import absent
from devenv.engine.steps import Step, Work
from devenv.errors import UsageError
from devenv.model.workload_guest import SUDO
from devenv.phases.controllers.operated import OperatedHosts
from devenv.phases.credentials import ssh_keys
from devenv.phases.provision import images
from devenv.phases.provision.through_bmo import ThroughBmo
from devenv.phases.provision.through_ironic import ThroughIronic
from devenv.phases.provision.writer import SECONDS_FOR_A_HOST, ConfigDrive, Writer
from devenv.phases.site import Site


class HostProvisioning:
    def __init__(self, site: Site, name: str) -> None:
        self._site = site
        self.node = site.lab.node(name)
        way = ThroughBmo if isinstance(site.management, OperatedHosts) else ThroughIronic
        self._writer: Writer = way(site, self.node)

    def steps(self, source: str | None) -> list[Step]:
        """Raises for what is known to go wrong. Without a `source`, the host gets the test image."""
        site, name = self._site, self.node.name
        image = images.BuiltInImage(site) if source is None else images.UsersImage(site, self.node, source)
        image.refuse()
        self._writer.refuse()
        if self._writer.image_url() not in (None, image.url):
            raise UsageError(f"{name} has another image already", hint=f"Run `devenv deprovision host {name}` first.")

        def work() -> Work:
            yield from self._writer.written(image.served, self._config_drive())

        return [*image.steps(), Step(name, "launch", work, (images.STEP,), 2 * SECONDS_FOR_A_HOST)]

    def removal_steps(self) -> list[Step]:
        def work() -> Work:
            yield from self._writer.wiped()
            yield from absent([images.folder_of(self._site, self.node)])

        self._writer.refuse()
        return [Step(self.node.name, "launch", work, timeout=2 * SECONDS_FOR_A_HOST)]

    def _config_drive(self) -> ConfigDrive:
        """The keys are in the metadata too, for systems with less than the whole of cloud-init."""
        name, keys = self.node.name, ssh_keys(self._site.settings)
        user = {"name": self._site.settings.image_username, "sudo": SUDO, "shell": "/bin/bash"}
        users = [user | ({"ssh_authorized_keys": keys} if keys else {})]
        user_data = "#cloud-config\n" + yaml.safe_dump({"users": users}, sort_keys=False, width=2**20)
        public_keys = {f"key-{number}": key for number, key in enumerate(keys)}
        return ConfigDrive({"name": name, "hostname": name, "public_keys": public_keys}, user_data)
