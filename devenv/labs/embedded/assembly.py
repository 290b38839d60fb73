"""The parts of an embedded lab, and what each is given."""

from functools import cache, partial

from devenv.backends import daemons, git
from devenv.backends.ironic_api import IronicApi
from devenv.backends.sandbox import Sandbox
from devenv.backends.services import Services
from devenv.components.images.ipxe import IpxeBuild
from devenv.core import Assembly, Context, Platform, Registrar
from devenv.core.transport import SandboxTransport, ironic_client
from devenv.labs.embedded.control_plane import ControlPlane, EmbeddedKubernetes
from devenv.labs.embedded.controllers.controller import EmbeddedController
from devenv.labs.embedded.controllers.removal import Removal
from devenv.labs.embedded.ironic import EmbeddedIronic
from devenv.labs.embedded.namespaces import Namespaces
from devenv.labs.embedded.provider import EmbeddedProvider
from devenv.labs.embedded.registrars import NoControllers, Processes, why_go_without


def assemble(context: Context) -> Assembly:
    lab, sandbox = context.lab, Sandbox(context.lab_id)
    transport, services = SandboxTransport(sandbox), Services(sandbox, context.layout.logs)
    kubernetes, api = EmbeddedKubernetes(context), IronicApi(partial(ironic_client, context, transport))

    namespaces = Namespaces(context, transport, services)
    ironic = EmbeddedIronic(context, transport, services, namespaces, api)
    control_plane = ControlPlane(context, transport, services, namespaces, kubernetes)
    provider = EmbeddedProvider(context, services, namespaces, control_plane, ironic)
    ipxe = IpxeBuild(context, partial(daemons.find_engine, lab.settings.container_runtime, lab.settings.variables))

    platform: Platform
    if lab.has_vms:
        from devenv.labs.embedded.vms import EmbeddedVms

        platform = EmbeddedVms(context, transport, services, ironic, ipxe)
    else:
        from devenv.labs.embedded.fake import EmbeddedFakes

        platform = EmbeddedFakes(context, transport, services)

    checkouts = cache(git.Checkout)
    controllers = [EmbeddedController(context, transport, control_plane, one, checkouts) for one in lab.controllers]
    reason = why_go_without(context, controllers)
    removal = Removal(context, kubernetes, api, services, wanted=() if reason else lab.controllers)
    registrar: Registrar
    if controllers and not reason:
        registrar = Processes(context, kubernetes, api, platform, services, controllers)
    else:
        registrar = NoControllers(context, kubernetes, api, platform, reason=reason)

    parts = provider, namespaces, ironic, control_plane, ipxe, platform, registrar, removal
    return Assembly(context, transport, kubernetes, api, provider, platform, registrar, parts)
