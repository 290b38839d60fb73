"""The parts of an embedded lab, and what each is given. Commands start sooner if only those are imported."""

from functools import cache, partial
from typing import TYPE_CHECKING

from devenv.backends import git
from devenv.backends.ironic_api import IronicApi
from devenv.backends.sandbox import Sandbox
from devenv.backends.services import Services
from devenv.components.images.ipxe import IpxeBuild
from devenv.core import Assembly, Context, Platform, Registrar
from devenv.core.transport import SandboxTransport, ironic_client
from devenv.labs.embedded.control_plane import ControlPlane, EmbeddedKubernetes
from devenv.labs.embedded.controllers.removal import Removal
from devenv.labs.embedded.ironic import EmbeddedIronic
from devenv.labs.embedded.namespaces import Namespaces
from devenv.labs.embedded.no_controllers import NoControllers
from devenv.labs.embedded.provider import EmbeddedProvider

if TYPE_CHECKING:
    from devenv.backends.containers import Engine


def assemble(context: Context) -> Assembly:
    lab, sandbox = context.lab, Sandbox(context.lab_id)
    transport, services = SandboxTransport(sandbox), Services(sandbox, context.layout.logs)
    kubernetes, api = EmbeddedKubernetes(context), IronicApi(partial(ironic_client, context, transport))

    namespaces = Namespaces(context, transport, services)
    ironic = EmbeddedIronic(context, transport, services, namespaces, api)
    control_plane = ControlPlane(context, transport, services, namespaces, kubernetes)
    provider = EmbeddedProvider(context, services, namespaces, control_plane, ironic)
    ipxe = IpxeBuild(context, partial(_engine, context))

    platform: Platform
    if lab.has_vms:
        from devenv.labs.embedded.vms import EmbeddedVms

        platform = EmbeddedVms(context, transport, services, ironic, ipxe)
    else:
        from devenv.labs.embedded.fake import EmbeddedFakes

        platform = EmbeddedFakes(context, transport, services)

    processes: Registrar | None = None
    reason = ""
    if lab.controllers:
        from devenv.labs.embedded.controllers.controller import EmbeddedController
        from devenv.labs.embedded.controllers.registrar import Processes, why_go_without

        checkouts = cache(git.Checkout)
        members = [EmbeddedController(context, transport, control_plane, one, checkouts) for one in lab.controllers]
        if not (reason := why_go_without(context, members)):
            processes = Processes(context, kubernetes, api, platform, services, members)
    registrar = processes or NoControllers(context, kubernetes, api, platform, reason=reason)
    removal = Removal(context, kubernetes, api, services, wanted=lab.controllers if processes else ())
    parts = provider, namespaces, ironic, control_plane, ipxe, platform, registrar, removal
    return Assembly(context, transport, kubernetes, api, provider, platform, registrar, parts)


def _engine(context: Context) -> "Engine":
    from devenv.backends.daemons import find_engine

    return find_engine(context.settings.container_runtime, context.settings.variables)
