"""Nothing that is deployed or consumed is destroyed without --recreate. Every registrar and platform asks here."""

from collections.abc import Container, Iterable, Iterator

from devenv.core import Context, Registrar
from devenv.core.conditions import Condition
from devenv.errors import UsageError


def of_removed_hosts(conditions: Iterable[Condition]) -> Iterator[str]:
    return (f"{one.summary()}, and would be removed" for one in conditions if one.is_in_use)


def of_forgotten_nodes(registrar: Registrar, known: Container[str], keeper: str) -> Iterator[str]:
    """Enrolling a node cleans its disks. `keeper` is what should have a record of the node."""
    for node in registrar.nodes:
        if node.name not in known and registrar.platform.may_hold_a_system(node):
            yield f"{node.name} may hold a deployed system that {keeper} does not know, and would be cleaned"


def refuse(context: Context, losses: Iterable[str]) -> None:
    """For a step, which looks once more: the lab may have been stopped when `up` began, or have changed since."""
    if not context.may_destroy and (found := list(losses)):
        raise UsageError("\n".join(found), hint="No node was touched. Pass --recreate to go ahead.")
