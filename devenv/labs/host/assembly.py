"""The parts of a host lab, and what each is given."""

from collections.abc import Callable

from devenv.backends.services import Services
from devenv.components.enrollment.via_ironic import ViaIronic
from devenv.components.images.ipxe import IpxeBuild
from devenv.components.nodes.bmc_lists import BmcLists
from devenv.config import Settings
from devenv.config.features import FAKE_IPA
from devenv.core import Assembly, Context, Part, Registrar
from devenv.core.transport import HostTransport
from devenv.labs.host.capm3_suite import Capm3Suite
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.clusters.base import Cluster
from devenv.labs.host.clusters.existing import ExistingCluster
from devenv.labs.host.clusters.kind import KindCluster
from devenv.labs.host.clusters.minikube import MinikubeInContainer, MinikubeInVm
from devenv.labs.host.clusters.targets import SecondKindCluster, WorkloadCluster
from devenv.labs.host.clusters.tilt import TiltCluster
from devenv.labs.host.controllers.cert_manager import CertManager
from devenv.labs.host.controllers.registrar import PodControllers
from devenv.labs.host.firewall import HostFirewall
from devenv.labs.host.host_lock import HostLock
from devenv.labs.host.image_server import ImageServer
from devenv.labs.host.ironic.containers import IronicContainers
from devenv.labs.host.ironic.database import Database
from devenv.labs.host.ironic.deployment import IronicDeployment
from devenv.labs.host.ironic.irso import IrsoIronic
from devenv.labs.host.network import HostNetwork
from devenv.labs.host.part import HostPart
from devenv.labs.host.platforms.base import HostPlatform
from devenv.labs.host.platforms.fakes import FakeIpaNodes, HostSimulator
from devenv.labs.host.platforms.servers import Servers
from devenv.labs.host.platforms.vms import HostVms
from devenv.labs.host.preflight import Preflight
from devenv.labs.host.provider import HostProvider
from devenv.labs.host.registry import LabRegistry
from devenv.labs.host.runtime import Runtime

CLUSTERS: dict[str, Callable[[Settings], type[Cluster]]] = {
    "kind": lambda _: KindCluster,
    "minikube": lambda settings: MinikubeInVm if settings.minikube_driver == "kvm2" else MinikubeInContainer,
    "tilt": lambda _: TiltCluster,
    "existing": lambda _: ExistingCluster,
}


def assemble(context: Context) -> Assembly:
    lab, settings = context.lab, context.settings
    transport, services = HostTransport(), Services(context.sandbox, context.layout.logs)
    runtime, network = Runtime(context), HostNetwork(context, services)
    catalog, ipxe = ImageCatalog(context, runtime), IpxeBuild(context, lambda: runtime.engine)

    platform: HostSimulator | HostPlatform
    if lab.boots_agents or FAKE_IPA.in_use(settings):
        platform_type = HostVms if lab.has_vms else Servers if lab.boots_agents else FakeIpaNodes
        platform = platform_type(context, transport, runtime, catalog, network)
    else:
        platform = HostSimulator(context, transport, services)

    clusters = [CLUSTERS[settings.bootstrap_cluster](settings)(context, runtime, catalog)]
    if context.pivot.get("target") == "second":
        clusters.append(SecondKindCluster(context, runtime, catalog))
    elif context.pivot:
        clusters.append(WorkloadCluster(context, runtime, catalog, platform))
    cluster = clusters[-1]  # The one that has the controllers.
    cert_manager, database = CertManager(context, cluster, catalog), Database(context, runtime, catalog)

    ironic_type = IrsoIronic if settings.use_irso else IronicDeployment if lab.ironic_is_a_pod else IronicContainers
    ironic = ironic_type(context, transport, runtime, cluster, catalog, database, ipxe)

    registrar: Registrar = ViaIronic(context, cluster.kubernetes, ironic.api, platform)
    if lab.controllers:  # A host lab needs a registry in any case, so `auto` never goes without them.
        registrar = PodControllers(
            context, cluster.kubernetes, ironic.api, platform, transport, services, cluster, catalog, cert_manager
        )

    parts: list[Part] = [HostLock(context, runtime, platform), runtime, network, HostFirewall(context, network)]
    parts += [ImageServer(context, transport, runtime, catalog), database, ipxe, *clusters]
    parts += [*([cert_manager] if lab.needs_cert_manager else []), platform, registrar, ironic]
    if settings.devenv_suite == "capm3":
        parts.append(Capm3Suite(context, runtime, [*parts]))
    host_parts = [part for part in parts if isinstance(part, HostPart)]

    # These three serve all the other parts. The registry is last, so that local builds' names win in `devenv env`.
    registry = LabRegistry(context, transport, runtime, catalog, [one for part in host_parts for one in part.images()])
    preflight = Preflight(context, runtime, services, network, [*host_parts, registry])
    provider = HostProvider(context, services, platform, [*host_parts, registry])
    parts = [provider, preflight, *parts, BmcLists(context), registry]
    return Assembly(context, transport, cluster.kubernetes, ironic.api, provider, platform, registrar, parts)
