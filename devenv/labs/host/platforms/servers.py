"""Real servers. devenv makes nothing for them, and `down` does not touch them."""

from collections.abc import Iterator
from functools import partial

from devenv.backends.commands import find_program
from devenv.engine import scope
from devenv.engine.steps import Confirm, Step, Work
from devenv.engine.waiting import NotYetError
from devenv.errors import DevenvError
from devenv.model.nodes import Node
from devenv.phases import bmc, manifests, prepare
from devenv.phases.enrolment import ENROLLED
from devenv.phases.host.part import HostPart
from devenv.phases.site import Check, Consent, Platform

ATTEMPTS = 3


class Servers(Platform, HostPart):
    nodes_in_flight = 20

    def packages(self) -> Iterator[str]:
        yield from ("ipmi", *prepare.image_packages())

    def consents(self) -> Iterator[Consent]:
        for node in manifests.applied_nodes(self.lab):
            yield Consent(f"server {node.bmc.address} {node.mac}", partial(self._describe, node))

    def steps(self) -> Iterator[Step]:
        yield from prepare.image_steps(self.site)
        yield Step("bmcs", "configure", self._bmcs, ("bridges", "packages"))

    def checks(self) -> Iterator[Check]:
        yield bmc.check(self.site, self.lab.nodes)

    def vital_signs(self) -> Iterator[Check]:
        return self.site.network.checks()

    def may_hold_a_system(self, node: Node) -> bool:
        """Its disks cannot be seen. The user's agreement covers what they held when the lab first took it."""
        return node.name in self.site.ledger.fact(ENROLLED, [])

    def power(self) -> dict[str, str]:
        return bmc.power_states(self.site, self.lab.nodes)

    def _describe(self, node: Node) -> str:
        can_ask = node.bmc.is_redfish or find_program("ipmitool")
        state = self._complaint(node, 1) or "its BMC answers" if can_ask else "its BMC has not been asked yet"
        return f"it restarts {node.name} ({node.bmc.address}), and may wipe all its disks; {state}"

    def _complaint(self, node: Node, attempts: int) -> str:
        """Few attempts, since a BMC may lock an account whose password is wrong."""
        try:
            bmc.power_state(self.site, node)
        except NotYetError as error:
            return self._complaint(node, attempts - 1) if attempts > 1 else error.message
        return ""

    def _bmcs(self) -> Work:
        def require_answers() -> None:
            answers = scope.in_parallel(partial(self._complaint, attempts=ATTEMPTS), self.lab.nodes)
            if complaints := list(filter(None, answers)):
                hint = f"No server was touched. Mend {self.settings.nodes_file}, or the way to the BMC."
                raise DevenvError("\n  ".join(["not every BMC answers:", *complaints]), hint=hint)

        yield Confirm(require_answers)
