"""What `up` would destroy, decided before it changes anything."""

from collections.abc import Iterator

from devenv.components.enrollment.losses import of_removed_hosts
from devenv.core import Assembly, Steps
from devenv.engine import Step, graph
from devenv.errors import DevenvError
from devenv.model.nodes import Node
from devenv.workflows.convergence import all_steps


def _at_stake(before: Assembly, after: Assembly) -> list[Node]:
    """The nodes whose hosts the new settings remove."""
    staying = {node.name: node for node in after.lab.nodes}

    def loses_its_host(old: Node, new: Node | None) -> bool:
        if new is None or (new.is_spare and not old.is_spare):
            return True
        return old.namespace != new.namespace and after.registrar.hosts_hold_the_state

    return [node for node in before.lab.nodes if loses_its_host(node, staying.get(node.name))]


def steps_to_find_out(before: Assembly, after: Assembly) -> list[Step]:
    """A stopped lab cannot tell which hosts are in use. These steps start its APIs, with the settings that it had."""
    changes_hands = before.lab.controllers != after.lab.controllers or type(before.registrar) is not type(
        after.registrar
    )
    if not (changes_hands or _at_stake(before, after)) or not before.layout.kubeconfig.exists():
        return []
    try:
        before.registrar.conditions()
    except DevenvError:
        return graph.leading_to(
            all_steps(before), [Steps.IRONIC, Steps.TARGET if before.context.pivot else Steps.KUBERNETES]
        )
    return []


def _redefined(before: Assembly, after: Assembly) -> list[Node]:
    """The VMs that would be stopped. A system on the disk prevents that, but a live ISO leaves none there."""
    revisions = {node.name: after.lab.revision(node) for node in after.lab.nodes} if after.lab.has_vms else {}
    changed = [node for node in before.lab.nodes if revisions.get(node.name) not in (None, before.lab.revision(node))]
    return [node for node in changed if not before.platform.may_hold_a_system(node)]


def of_hosts(before: Assembly, after: Assembly) -> Iterator[str]:
    nodes, redefined = _at_stake(before, after), _redefined(before, after)
    if not (nodes or redefined):
        return
    try:
        found = before.registrar.conditions()
    except DevenvError:
        found = {}
    staying = {node.name for node in after.lab.nodes}
    known = [found[node.name] for node in nodes if node.name in found]
    # A host that the user has moved away stays where it is, for as long as its node does.
    yield from of_removed_hosts(one for one in known if not (one.name in staying and one.is_moved))
    for node in redefined:
        if node.name in found and found[node.name].is_in_use:
            yield f"{found[node.name].summary()}, and would be switched off to get its new hardware"
    for node in nodes:
        if (
            (node.name not in found or found[node.name].state == "new")
            and node.name not in staying
            and before.platform.may_hold_a_system(node)
        ):
            yield f"{node.name} may hold a deployed system, and would be removed"
