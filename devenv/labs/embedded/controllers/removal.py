"""Taking controllers out of a lab that no longer wants them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from devenv.backends.files import ensure_absent
from devenv.backends.ironic_api import IronicApi
from devenv.backends.kube import Kubernetes, labels_of, name_of
from devenv.backends.services import Services
from devenv.components.enrollment import states
from devenv.components.enrollment.detach_and_delete import abandon
from devenv.components.enrollment.placement import LAB_LABEL
from devenv.core import Part, Steps
from devenv.engine import Change, Step, Together, Work
from devenv.errors import UsageError
from devenv.labs.embedded.controllers.objects import HOLD_USERS_OBJECTS, Installation
from devenv.labs.embedded.controllers.record import relay_of
from devenv.model import hosts
from devenv.model.controllers import ALL, BMO, Controller

MOST_NAMED = 5


@dataclass
class Removal(Part):
    """CRDs stay, with their objects, except those that cannot be served without the controller's conversions."""

    kubernetes: Kubernetes
    ironic: IronicApi
    services: Services
    wanted: tuple[Controller, ...]

    @cached_property
    def _folders(self) -> dict[Controller, Path]:
        folders = {controller: self.layout.controller(controller.name) for controller in ALL}
        return {one: folder for one, folder in folders.items() if one not in self.wanted and folder.exists()}

    def steps(self) -> Iterator[Step]:
        if self._folders:
            yield Step(Steps.CONTROLLER_REMOVAL, "launch", self._work, (Steps.KUBERNETES, Steps.IRONIC), timeout=3600)

    def validate(self) -> None:
        for controller, folder in self._folders.items():
            kinds = [entry["converts"] for entry in Installation(self.kubernetes, folder).listed if "converts" in entry]
            in_use = [item for kind in kinds for item in self.kubernetes.present(*kind, whole=True)]
            if controller is BMO:
                found = self.kubernetes.present(hosts.HOST_API, "BareMetalHost", whole=True)
                in_use += [host for host in found if states.of_host("", host).is_in_use]
            if in_use:
                raise UsageError(
                    f"the lab still needs {controller.name}, for {', '.join(map(name_of, in_use[:MOST_NAMED]))}",
                    hint="Deprovision or delete those first, or start anew with `devenv down`.",
                )

    def _work(self) -> Work:
        self.validate()  # The API may not have been up for the first look.
        for controller, folder in reversed(self._folders.items()):
            for service in controller.name, relay_of(controller.name):
                yield from self.services.ensure_removed(service)
            listed = Installation(self.kubernetes, folder).listed
            entries = [item for item in listed if item["kind"] not in HOLD_USERS_OBJECTS or "converts" in item]
            yield Together(map(self.kubernetes.deletion, entries), 4)
            if controller is BMO:
                yield Together(self._hosts_abandoned(), 4)
            yield from ensure_absent([folder])

    def _hosts_abandoned(self) -> Iterator[Change]:
        """They come back without a status, as a lab without BMO has them."""
        for host in self.kubernetes.present(hosts.HOST_API, "BareMetalHost", whole=True):
            if labels_of(host).get(LAB_LABEL) == self.context.label:
                yield Change("remove", name_of(host), partial(abandon, self.kubernetes, self.ironic, host))
