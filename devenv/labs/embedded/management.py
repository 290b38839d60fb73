"""An embedded lab's part in a pivot. Its controllers and Ironic stay processes, and only their API server changes."""

from functools import partial

from devenv.backends.files import ensure_absent
from devenv.backends.kube import name_of
from devenv.core import Steps
from devenv.core.management import Management
from devenv.engine import Change, Work
from devenv.labs.embedded import ironic
from devenv.labs.embedded.provider import EmbeddedProvider
from devenv.labs.embedded.targets import SecondControlPlane

VALIDATORS = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
OF_CLUSTERS = "validation.cluster.cluster.x-k8s.io"
NO_OBJECT = {"matchLabels": {"devenv.metal3.io/no-object": "has-this"}}


class EmbeddedManagement(Management):
    @property
    def _provider(self) -> EmbeddedProvider:
        assert isinstance(self.assembly.provider, EmbeddedProvider)
        return self.assembly.provider

    def steps_that_install(self) -> list[str]:
        """Until the objects have moved, the same processes serve the webhooks of both API servers."""
        return [Steps.INVENTORY, "bmo-objects"]

    def ensure_receiving(self, *, is_moving: bool) -> Work:
        """The webhook of Clusters would look for their ClusterClass where the objects come from, and not find it."""
        selector = NO_OBJECT if is_moving else {}
        for item in self.kubernetes.items(*VALIDATORS):
            hooks = [hook for hook in item["webhooks"] if hook["name"] == OF_CLUSTERS]
            for hook in (hook for hook in hooks if hook["objectSelector"] != selector):
                hook["objectSelector"] = selector
                yield Change(
                    "update", name_of(item), partial(self.kubernetes.patch, item, {"webhooks": item["webhooks"]})
                )

    def ensure_ironic_stopped(self) -> Work:
        return self._provider.services.ensure_killed(["ironic"])

    def ensure_ironic_emptied(self) -> Work:
        # A journal must not outlast its database.
        return ensure_absent(sorted(ironic.folder(self.lab).glob(f"{ironic.DATABASE}*"), reverse=True))

    def ensure_left(self) -> Work:
        if isinstance(server := self._provider.management, SecondControlPlane):
            yield from server.ensure_removed()
