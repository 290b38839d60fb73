"""What an embedded lab's nodes are."""

from devenv.phases.embedded.site import EmbeddedSite
from devenv.phases.embedded.vms import EmbeddedVms
from devenv.phases.site import Platform


def choose_platform(site: EmbeddedSite) -> Platform:
    return EmbeddedVms(site)
