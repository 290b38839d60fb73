"""Which cluster, Ironic, nodes and management a host lab has."""

from devenv.errors import UsageError
from devenv.model.controllers import BY_CHOICE
from devenv.phases.direct import DirectEnrolment
from devenv.phases.host.ironic_containers import IronicContainers
from devenv.phases.host.kind import KindCluster
from devenv.phases.host.part import HostPart
from devenv.phases.host.site import HostSite
from devenv.phases.host.vms import HostVms
from devenv.phases.site import Management, Platform


def cluster(site: HostSite) -> HostPart:
    """It has the steps `kubernetes` and `cluster`, and writes `site.kubeconfig`."""
    return KindCluster(site)


def ironic(site: HostSite) -> HostPart:
    """It has the steps `credentials`, `ironic` and `dhcp`."""
    return IronicContainers(site)


def platform(site: HostSite) -> Platform:
    if not site.lab.has_vms:
        raise UsageError(
            f"NODES_PLATFORM={site.settings.nodes_platform} is not supported in a host lab",
            hint="Use BOOTSTRAP_CLUSTER=embedded.",
        )
    return HostVms(site)


def management(site: HostSite) -> Management:
    """A host lab needs a registry in any case, so `auto` is all."""
    if not (controllers := BY_CHOICE[site.settings.devenv_controllers]):
        return DirectEnrolment(site)
    from devenv.phases.host.controllers.management import PodControllers

    return PodControllers(site, controllers)
