"""An embedded lab without controllers, in which devenv itself drives the hosts."""

from collections.abc import Iterator

from devenv.components.enrollment.via_ironic import ViaIronic
from devenv.core import facts
from devenv.engine import Ledger, Record, Step, only
from devenv.labs.embedded.controllers.unused import unused_settings


def choice_step(ledger: Ledger, reason: str) -> Step:
    """Commands that may not use the network learn from the ledger how `auto` came out."""
    return Step("controller-choice", "configure", only(Record(ledger.set, facts.WHY_NO_CONTROLLERS, reason)))


class NoControllers(ViaIronic):
    def steps(self) -> Iterator[Step]:
        if self.reason:
            yield choice_step(self.ledger, self.reason)
        yield from super().steps()

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        yield from unused_settings(self.context, [])
