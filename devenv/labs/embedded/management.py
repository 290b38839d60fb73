"""An embedded lab's part in a pivot. Its controllers and Ironic stay processes, and only their API server changes."""

from devenv.backends.files import ensure_absent
from devenv.core import Steps
from devenv.core.management import Management
from devenv.engine import Work
from devenv.labs.embedded import ironic
from devenv.labs.embedded.provider import EmbeddedProvider
from devenv.labs.embedded.targets import SecondControlPlane


class EmbeddedManagement(Management):
    @property
    def _provider(self) -> EmbeddedProvider:
        assert isinstance(self.assembly.provider, EmbeddedProvider)
        return self.assembly.provider

    def steps_that_install(self) -> list[str]:
        """Until the objects have moved, the same processes serve the webhooks of both API servers."""
        return [Steps.INVENTORY, "bmo-objects"]

    def ensure_ironic_stopped(self) -> Work:
        return self._provider.services.ensure_killed(["ironic"])

    def ensure_ironic_emptied(self) -> Work:
        # A journal must not outlast its database.
        return ensure_absent(sorted(ironic.folder(self.lab).glob(f"{ironic.DATABASE}*"), reverse=True))

    def ensure_left(self) -> Work:
        if isinstance(server := self._provider.management, SecondControlPlane):
            yield from server.ensure_removed()
