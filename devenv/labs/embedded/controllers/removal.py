"""Taking controllers out of a lab that no longer wants them."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from devenv.backends.files import absent
from devenv.backends.kube import Object, name_of
from devenv.engine.steps import Change, Step, Together, Work
from devenv.engine.waiting import NotYetError
from devenv.errors import UsageError
from devenv.model import hosts
from devenv.model.controllers import ALL, BMO, Controller
from devenv.phases import manifests
from devenv.phases.controllers.eviction import abandon
from devenv.phases.controllers.operated import is_deployed
from devenv.phases.embedded.controllers.objects import HOLD_USERS_OBJECTS, Installation
from devenv.phases.embedded.controllers.process import relay_of
from devenv.phases.embedded.controllers.record import folder_of

if TYPE_CHECKING:
    from devenv.phases.embedded.site import EmbeddedSite

STEP = "controller-removal"
MOST_NAMED = 5


class Removal:
    """CRDs stay, with their objects, except those that cannot be served without the controller's conversions."""

    def __init__(self, site: "EmbeddedSite", wanted: tuple[Controller, ...]) -> None:
        self._site = site
        folders = {
            controller: folder_of(site.layout, controller.name) for controller in ALL if controller not in wanted
        }
        self._folders = {controller: folder for controller, folder in folders.items() if folder.exists()}

    def steps(self) -> Iterator[Step]:
        if self._folders:
            yield Step(STEP, "launch", self._work, ("kubernetes", "ironic"), timeout=3600)

    def refuse(self) -> None:
        for controller, folder in self._folders.items():
            kinds = [entry["converts"] for entry in Installation(self._site, folder).listed if "converts" in entry]
            in_use = [item for kind in kinds for item in self._items(*kind)]
            if controller is BMO:
                in_use += filter(is_deployed, self._items(hosts.HOST_API, "BareMetalHost"))
            if in_use:
                raise UsageError(
                    f"the lab still needs {controller.name}, for {', '.join(map(name_of, in_use[:MOST_NAMED]))}",
                    hint="Deprovision or delete those first, or start anew with `devenv down`.",
                )

    def _items(self, api_version: str, kind: str) -> list[Object]:
        try:
            return self._site.kubernetes.items(api_version, kind)
        except NotYetError:
            return []

    def _work(self) -> Work:
        self.refuse()  # The API may not have been up for the first look.
        for controller, folder in reversed(self._folders.items()):
            for service in controller.name, relay_of(controller.name):
                yield from self._site.services.removed(service)
            installation = Installation(self._site, folder)
            entries = [
                item for item in installation.listed if item["kind"] not in HOLD_USERS_OBJECTS or "converts" in item
            ]
            yield Together(installation.deletions(entries), 4)
            if controller is BMO:
                yield Together(self._hosts_abandoned(), 4)
            yield from absent([folder])

    def _hosts_abandoned(self) -> Iterator[Change]:
        """They come back without a status, as a lab without BMO has them."""
        for host in self._items(hosts.HOST_API, "BareMetalHost"):
            if (host["metadata"].get("labels") or {}).get(manifests.LAB_LABEL) == self._site.label:
                yield Change("remove", name_of(host), partial(abandon, self._site, host))
