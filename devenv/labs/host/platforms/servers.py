"""Real servers. devenv makes nothing for them, and `down` does not touch them."""

from collections.abc import Iterator
from functools import partial

from devenv.backends.commands import find_program
from devenv.components.images import boot_files
from devenv.components.nodes import bmc
from devenv.core import Check, Confirmation, Steps, facts
from devenv.engine import NotYetError, Step, Wait, Work, scope
from devenv.errors import DevenvError
from devenv.labs.host.platforms.base import HostPlatform
from devenv.model.nodes import Node

ATTEMPTS = 3


class Servers(HostPlatform):
    hides_its_disks = True

    def packages(self) -> Iterator[str]:
        yield "ipmi"

    def confirmations(self) -> Iterator[Confirmation]:
        for node in self.lab.registered_nodes:
            yield Confirmation(f"server {node.bmc.address} {node.mac}", partial(self._describe, node))

    def steps(self) -> Iterator[Step]:
        yield from boot_files.image_steps(self.context)
        yield Step(Steps.BMCS, "configure", self._bmcs, (Steps.BRIDGES, Steps.PACKAGES))

    def checks(self) -> Iterator[Check]:
        yield bmc.check(self.transport, self.lab.nodes)

    def liveness_checks(self) -> Iterator[Check]:
        return self.network.checks()

    def may_hold_a_system(self, node: Node) -> bool:
        """Its disks cannot be seen. The user's agreement covers what they held when the lab first took it."""
        return node.name in self.ledger.get(facts.ENROLLED)

    def power(self) -> dict[str, str]:
        return bmc.power_states(self.transport, self.lab.nodes)

    def _describe(self, node: Node) -> str:
        can_ask = node.bmc.is_redfish or find_program("ipmitool")
        state = self._complaint(node, 1) or "its BMC answers" if can_ask else "its BMC has not been asked yet"
        return f"it restarts {node.name} ({node.bmc.address}), and may wipe all its disks; {state}"

    def _complaint(self, node: Node, attempts: int) -> str:
        """Few attempts, since a BMC may lock an account whose password is wrong."""
        try:
            bmc.power_state(self.transport, node)
        except NotYetError as error:
            return self._complaint(node, attempts - 1) if attempts > 1 else error.message
        return ""

    def _bmcs(self) -> Work:
        def require_answers() -> None:
            answers = scope.in_parallel(partial(self._complaint, attempts=ATTEMPTS), self.lab.nodes)
            if complaints := list(filter(None, answers)):
                hint = f"No server was touched. Mend {self.settings.nodes_file}, or the way to the BMC."
                raise DevenvError("\n  ".join(["not every BMC answers:", *complaints]), hint=hint)

        yield Wait(require_answers)
