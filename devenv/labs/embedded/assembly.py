"""What an embedded lab's nodes are."""

from devenv.phases.embedded.site import EmbeddedSite
from devenv.phases.site import Platform


def choose_platform(site: EmbeddedSite) -> Platform:
    if site.lab.has_vms:
        from devenv.phases.embedded.vms import EmbeddedVms

        return EmbeddedVms(site)
    from devenv.phases.embedded.fake import EmbeddedFakes

    return EmbeddedFakes(site)
