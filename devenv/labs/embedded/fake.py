"""Fake nodes in an embedded lab: the simulator, on bridges that nothing else is plugged into."""

from collections.abc import Iterator
from functools import partial

from devenv.components.network import links
from devenv.components.nodes.fake import SimulatedNodes
from devenv.core import Check, Steps
from devenv.engine import Step
from devenv.model.networks import EXTERNAL


class EmbeddedFakes(SimulatedNodes):
    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        work = partial(self.services.sandbox.links, self._wanted_links())
        yield Step(Steps.LINKS, "configure", work, (Steps.NAMESPACES,))

    def checks(self) -> Iterator[Check]:
        yield Check("the bridges are up", partial(self.services.sandbox.require_links, self._wanted_links()))
        yield from super().checks()

    def _wanted_links(self) -> links.Links:
        external = {EXTERNAL: {"kind": "bridge", "addresses": links.external_gateways(self.lab)}}
        return links.provisioning_links(self.lab, links.service_addresses(self.lab)) | external
