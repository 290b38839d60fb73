"""What the nodes of every host lab are given."""

from dataclasses import dataclass

from devenv.core import Platform
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.network import HostNetwork
from devenv.labs.host.part import HostPart
from devenv.labs.host.runtime import Runtime


@dataclass
class HostPlatform(Platform, HostPart):
    runtime: Runtime
    catalog: ImageCatalog
    network: HostNetwork
