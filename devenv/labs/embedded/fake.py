"""Fake nodes in an embedded lab: the simulator, on bridges that nothing else is plugged into."""

from collections.abc import Iterator
from functools import partial

from devenv.engine.steps import Step
from devenv.model.networks import EXTERNAL
from devenv.phases import links
from devenv.phases.embedded.site import EmbeddedSite
from devenv.phases.fake import SimulatedNodes
from devenv.phases.site import Check


class EmbeddedFakes(SimulatedNodes):
    site: EmbeddedSite

    def __init__(self, site: EmbeddedSite) -> None:
        super().__init__(site, site.services, site.sandbox)

    def packages(self) -> Iterator[str]:
        if any(node.bmc.driver != "redfish" for node in self.lab.nodes):
            yield "iso"  # Ironic makes an ISO image for each boot.

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield Step("links", "configure", partial(self.site.sandbox.links, self._wanted_links()), ("namespaces",))

    def checks(self) -> Iterator[Check]:
        yield Check("the bridges are up", partial(self.site.sandbox.require_links, self._wanted_links()))
        yield from super().checks()

    def _wanted_links(self) -> links.Links:
        external = {EXTERNAL: {"kind": "bridge", "addresses": links.external_gateways(self.lab)}}
        return links.provisioning_links(self.lab, links.service_addresses(self.lab)) | external
