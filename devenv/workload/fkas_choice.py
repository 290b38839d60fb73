"""The way in which a lab runs FKAS."""

from devenv.components.nodes.fake import SimulatedNodes
from devenv.core import Assembly
from devenv.labs.embedded.provider import EmbeddedProvider
from devenv.workload.fkas import Fkas
from devenv.workload.fkas_pod import FkasPod
from devenv.workload.fkas_processes import FkasProcesses


def fkas_of(assembly: Assembly) -> Fkas:
    if isinstance(assembly.provider, EmbeddedProvider):
        return FkasProcesses(assembly, assembly.provider.management)
    return FkasPod(assembly, assembly.platform.services if isinstance(assembly.platform, SimulatedNodes) else None)
