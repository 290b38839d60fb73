"""Who drives an embedded lab's hosts."""

from devenv.phases.direct import DirectEnrolment
from devenv.phases.embedded.site import EmbeddedSite
from devenv.phases.site import Management


def choose_management(site: EmbeddedSite) -> Management:
    return DirectEnrolment(site)
