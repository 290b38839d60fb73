"""The parts of an embedded lab, and what each is given. Commands start sooner if only those are imported."""

from functools import cache, partial
from typing import TYPE_CHECKING

from devenv.backends import git
from devenv.backends.ironic_api import IronicApi
from devenv.backends.services import Services
from devenv.components.images.ipxe import IpxeBuild
from devenv.components.nodes.bmc_lists import BmcLists
from devenv.core import Assembly, Context, Platform, Registrar
from devenv.core.transport import SandboxTransport, ironic_client
from devenv.labs.embedded.control_plane import ApiServer, ControlPlane
from devenv.labs.embedded.controllers.diagnostics import DiagnosticsAccess
from devenv.labs.embedded.controllers.removal import Removal
from devenv.labs.embedded.ironic import EmbeddedIronic
from devenv.labs.embedded.namespaces import Namespaces
from devenv.labs.embedded.no_controllers import NoControllers
from devenv.labs.embedded.provider import EmbeddedProvider
from devenv.labs.embedded.workload_access import WorkloadAccess

if TYPE_CHECKING:
    from devenv.backends.containers import Engine


def assemble(context: Context) -> Assembly:
    lab, sandbox = context.lab, context.sandbox
    transport, services = SandboxTransport(sandbox), Services(sandbox, context.layout.logs)
    api = IronicApi(partial(ironic_client, context, transport))

    namespaces = Namespaces(context, transport, services)
    ironic = EmbeddedIronic(context, transport, services, namespaces, api)
    control_plane = ControlPlane(context, transport, services, namespaces)
    workload_access = WorkloadAccess(context, services)
    ipxe = IpxeBuild(context, partial(_engine, context))

    platform: Platform
    if lab.has_vms:
        from devenv.labs.embedded.vms import EmbeddedVms

        platform = EmbeddedVms(context, transport, services, ironic, ipxe)
    else:
        from devenv.labs.embedded.fake import EmbeddedFakes

        platform = EmbeddedFakes(context, transport, services)

    management: ApiServer = control_plane
    if context.pivot:
        from devenv.labs.embedded.targets import SecondControlPlane, WorkloadApiServer

        if context.pivot["target"] == "second":
            management = SecondControlPlane(context, transport, services, namespaces)
        else:
            management = WorkloadApiServer(context, transport, services, namespaces, platform, workload_access.forward)
    kubernetes = management.kubernetes
    provider = EmbeddedProvider(context, services, namespaces, control_plane, management, ironic, workload_access)

    processes: Registrar | None = None
    reason = ""
    if lab.controllers:
        from devenv.labs.embedded.controllers.controller import EmbeddedController
        from devenv.labs.embedded.controllers.registrar import Processes, why_go_without

        checkouts = cache(git.Checkout)
        members = [EmbeddedController(context, transport, management, one, checkouts) for one in lab.controllers]
        if not (reason := why_go_without(context, members)):
            processes = Processes(context, kubernetes, api, platform, services, members)
    registrar = processes or NoControllers(context, kubernetes, api, platform, reason=reason)
    controllers = lab.controllers if processes else ()
    removal = Removal(context, kubernetes, api, services, wanted=controllers)
    diagnostics = DiagnosticsAccess(context, kubernetes, services, controllers)
    servers = (control_plane, management) if context.pivot else (control_plane,)
    parts = provider, namespaces, ironic, *servers, workload_access, ipxe, platform, registrar, removal, diagnostics
    return Assembly(context, transport, kubernetes, api, provider, platform, registrar, (*parts, BmcLists(context)))


def _engine(context: Context) -> "Engine":
    from devenv.backends.daemons import find_engine

    return find_engine(context.settings.container_runtime, context.settings.variables)
