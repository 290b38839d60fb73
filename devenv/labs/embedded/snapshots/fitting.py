"""Whether a lab can take a snapshot's state."""

from collections.abc import Iterator

from devenv.backends.tools import numbers_in, pinned_version
from devenv.config import shape
from devenv.labs.embedded.controllers.registrar import Processes
from devenv.labs.embedded.snapshots.base import OnEmbeddedLab
from devenv.model.snapshot import Snapshot


class Fitting(OnEmbeddedLab):
    def of_settings(self, snapshot: Snapshot, saved: dict[str, str]) -> list[str]:
        return shape.differences(snapshot.settings, self.shape(saved))

    def of_programs(self, snapshot: Snapshot) -> Iterator[str]:
        """The cache must have Ironic and the controllers' manifests."""
        if numbers_in(snapshot.kubernetes)[:2] > numbers_in(ours := pinned_version("kube-apiserver"))[:2]:
            yield f"Kubernetes {snapshot.kubernetes} wrote it, and the lab has {ours}"
        migrations = self.provider.ironic.environment.path.glob("lib/*/site-packages/ironic/db/*/alembic/versions/*.py")
        if snapshot.ironic_schema and snapshot.ironic_schema not in (
            path.name.partition("_")[0] for path in migrations
        ):
            yield f"a newer Ironic wrote its database, whose schema {snapshot.ironic_schema} the lab's Ironic lacks"
        for member in registrar.members if isinstance(registrar := self.assembly.registrar, Processes) else ():
            for crd, versions in member.api_versions().items():
                if lost := [version for version in snapshot.stored_versions.get(crd, []) if version not in versions]:
                    yield f"it stores {crd} as {' and '.join(lost)}, which the lab's {member.name} does not have"
