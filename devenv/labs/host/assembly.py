"""Which cluster, Ironic, nodes and management a host lab has."""

from devenv.config.features import FAKE_IPA
from devenv.phases.direct import DirectEnrolment
from devenv.phases.host.clusters.base import Cluster
from devenv.phases.host.clusters.existing import ExistingCluster
from devenv.phases.host.clusters.kind import KindCluster
from devenv.phases.host.clusters.minikube import MinikubeInContainer, MinikubeInVm
from devenv.phases.host.clusters.tilt import TiltCluster
from devenv.phases.host.controllers.management import PodControllers
from devenv.phases.host.ironic.base import HostIronic
from devenv.phases.host.ironic.containers import IronicContainers
from devenv.phases.host.ironic.deployment import IronicDeployment
from devenv.phases.host.ironic.operated import OperatedIronic
from devenv.phases.host.platforms.fakes import FakeIpaNodes, HostSimulator
from devenv.phases.host.platforms.servers import Servers
from devenv.phases.host.platforms.vms import HostVms
from devenv.phases.host.site import HostSite
from devenv.phases.site import Management, Platform


def cluster(site: HostSite) -> Cluster:
    match site.settings.bootstrap_cluster:
        case "minikube":
            return MinikubeInVm(site) if site.settings.minikube_driver == "kvm2" else MinikubeInContainer(site)
        case "tilt":
            return TiltCluster(site)
        case "existing":
            return ExistingCluster(site)
    return KindCluster(site)


def ironic(site: HostSite) -> HostIronic:
    if site.settings.use_irso:
        return OperatedIronic(site)
    return IronicDeployment(site) if site.ironic_is_a_pod else IronicContainers(site)


def platform(site: HostSite) -> Platform:
    match site.settings.nodes_platform:
        case "fake":
            return FakeIpaNodes(site) if FAKE_IPA.in_use(site.settings) else HostSimulator(site)
        case "baremetal":
            return Servers(site)
    return HostVms(site)


def management(site: HostSite) -> Management:
    return PodControllers(site, site.controllers) if site.controllers else DirectEnrolment(site)
