"""One image on one host."""

import yaml

from devenv.backends.files import ensure_absent
from devenv.components.enrollment.via_bmo import ViaBmo
from devenv.core import Assembly, OnLab
from devenv.core.credentials import ssh_keys
from devenv.engine import Step, Work, only
from devenv.errors import UsageError
from devenv.model.workload_guest import SHELL, SUDO
from devenv.workload import images
from devenv.workload.via_bmo import BmoWriter
from devenv.workload.via_ironic import IronicWriter
from devenv.workload.writer import SECONDS_FOR_A_HOST, ConfigDrive, Writer


class HostProvisioning(OnLab):
    def __init__(self, assembly: Assembly, name: str) -> None:
        super().__init__(assembly)
        self.node = assembly.lab.node(name)
        way = BmoWriter if isinstance(assembly.registrar, ViaBmo) else IronicWriter
        self._writer: Writer = way(assembly, self.node)

    def steps(self, source: str | None) -> list[Step]:
        """Raises for what is known to go wrong. Without a `source`, the host gets the test image."""
        assembly, name = self.assembly, self.node.name
        image: images.Image = images.BuiltInImage(assembly)
        if source is not None:
            image = images.UsersImage(assembly, images.folder_of(assembly, self.node), [self.node], source)
        image.validate()
        self._writer.validate(lambda stage: stage.provision)
        if self._writer.image_url() not in (None, image.url):
            raise UsageError(f"{name} has another image already", hint=f"Run `devenv deprovision host {name}` first.")

        def work() -> Work:
            yield from self._writer.ensure_written(image.served, self._config_drive())

        return [*image.steps(), Step(name, "launch", work, (images.STEP,), 2 * SECONDS_FOR_A_HOST)]

    def waiting_steps(self) -> list[Step]:
        """Those that follow, for which the lab need not be locked."""
        waits = self._writer.waits
        return [Step(self.node.name, "launch", only(*waits), timeout=2 * SECONDS_FOR_A_HOST)] if waits else []

    def removal_steps(self) -> list[Step]:
        def work() -> Work:
            yield from self._writer.ensure_wiped()
            yield from ensure_absent([images.folder_of(self.assembly, self.node)])

        self._writer.validate(lambda stage: stage.deprovision)
        return [Step(self.node.name, "launch", work, timeout=2 * SECONDS_FOR_A_HOST)]

    def _config_drive(self) -> ConfigDrive:
        """The keys are in the metadata too, for systems with less than the whole of cloud-init."""
        name, keys = self.node.name, ssh_keys(self.settings)
        user = {"name": self.settings.image_username, "sudo": SUDO, "shell": SHELL}
        users = [user | ({"ssh_authorized_keys": keys} if keys else {})]
        user_data = "#cloud-config\n" + yaml.safe_dump({"users": users}, sort_keys=False, width=2**20)
        public_keys = {f"key-{number}": key for number, key in enumerate(keys)}
        return ConfigDrive({"name": name, "hostname": name, "public_keys": public_keys}, user_data)
