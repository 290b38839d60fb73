"""What saving and restoring share."""

import glob
from functools import cached_property
from pathlib import Path

from devenv.backends.files import remove
from devenv.backends.snapshots.store import Store
from devenv.config import shape
from devenv.core import Assembly, OnLab, kinds
from devenv.errors import UsageError
from devenv.labs.embedded.controllers.record import relay_of
from devenv.labs.embedded.provider import EmbeddedProvider
from devenv.labs.embedded.snapshots.state import KUBECONFIGS, STATELESS, Entries
from devenv.labs.embedded.snapshots.vms import VmStates
from devenv.labs.embedded.vms import EmbeddedVms
from devenv.model.controllers import BY_CHOICE

SCRATCH = ".snapshot"


def provider_of(assembly: Assembly) -> EmbeddedProvider:
    if not isinstance(assembly.provider, EmbeddedProvider):
        raise UsageError(
            f"lab {assembly.lab.name} is a host lab ({assembly.settings.bootstrap_cluster}), which has no snapshots",
            hint="Only an embedded lab has snapshots and `reset`. Start anew with `devenv down` and `devenv up`.",
        )
    return assembly.provider


class OnEmbeddedLab(OnLab):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.provider, self.store = provider_of(self.assembly), Store(self.layout)
        self.services = self.provider.services
        # Each is on the file system of the files that pass through it, and goes with `down`.
        self.scratch = self.layout.services / SCRATCH
        self.sandbox_scratch = self.services.sandbox.places.state / SCRATCH

    @cached_property
    def vms(self) -> VmStates | None:
        platform = self.assembly.platform
        return VmStates(platform, self.store.layers) if isinstance(platform, EmbeddedVms) else None

    def shape(self, saved: dict[str, str]) -> dict[str, str]:
        """The saved settings that a snapshot records, with what `auto` and the machine have decided."""
        names = [controller["name"] for controller in self.assembly.registrar.controllers()]
        choice = next(choice for choice, members in BY_CHOICE.items() if [one.name for one in members] == names)
        of_vms = {"LIBVIRT_DOMAIN_TYPE": self.lab.domain_type, "DEVENV_AGENT": self.lab.agent} if self.vms else {}
        return (
            shape.of_a_snapshot(saved) | {"DEVENV_CONTROLLERS": choice, "NUM_NODES": str(len(self.lab.nodes))} | of_vms
        )

    def stateful_services(self) -> list[str]:
        return [name for name in self.services.names() if name not in STATELESS and not name.endswith(relay_of(""))]

    def kubeconfigs(self) -> Entries:
        """Those of workload clusters that the lab has written."""
        owned = (Path(resource.name) for resource in self.ledger.owned(kinds.PATH))
        return Entries(tuple(glob.escape(path.name) for path in owned if path.match(KUBECONFIGS)))

    def claim_store(self) -> None:
        for folder in self.layout.snapshots, self.layout.layers:
            if not folder.exists():
                self.ledger.claim(kinds.RETAINED_PATH, folder)

    def remove_scratch(self) -> None:
        for folder in self.scratch, self.sandbox_scratch:
            remove(folder)
