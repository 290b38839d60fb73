"""What must go, or change, before `up` applies the BareMetalHosts of a lab with BMO."""

from collections.abc import Iterator
from functools import cached_property, partial

from devenv.backends.kube import Object, annotations, by_name, is_leaving, name_of, reference
from devenv.components.enrollment import manifests, stalls
from devenv.components.enrollment.detach_and_delete import (
    delete_with_its_parts,
    detach_and_delete,
    let_go,
    readdress,
    see_off,
)
from devenv.components.enrollment.host_status import is_theirs, state_of
from devenv.components.enrollment.placement import Placement, is_ours, place_of
from devenv.core import Registrar
from devenv.core.conditions import Stage
from devenv.engine import Change
from devenv.model import hosts
from devenv.model.nodes import Node


class HostChanges:
    """For the hosts as they are in one `placement`."""

    def __init__(self, registrar: Registrar, placement: Placement) -> None:
        self._registrar, self.placement = registrar, placement
        self._kubernetes = registrar.kubernetes
        self._conditions = placement.conditions()
        self._nodes = [node for node in registrar.nodes if node.name in placement.hosts]

    @cached_property
    def leaving(self) -> dict[str, Object]:
        """The hosts that the user has deleted. The deletion of a namespace may not have come to its hosts yet."""
        doomed = by_name(filter(is_leaving, self._kubernetes.present("v1", "Namespace")))
        at_home = self.placement.at_home.items()
        away = {name: host for name, host in self.placement.hosts.items() if is_leaving(host)}
        return away | {name: host for name, host in at_home if place_of(host)[0] in doomed or is_leaving(host)}

    @property
    def known(self) -> set[str]:
        """The nodes whose states tell what they hold. BMO deletes a host that is the user's without wiping it."""
        found = self.placement.hosts
        unwiped = {name for name, host in self.leaving.items() if is_theirs(host) and host is found[name]}
        unseen = {name for name, host in found.items() if not state_of(host) and not self._conditions[name].is_in_use}
        return (found.keys() - unwiped - unseen) | {host["metadata"]["name"] for host in self.placement.surplus}

    @property
    def spared(self) -> set[str]:
        """A host in use keeps its record, so that it is inspected anew once it is free."""
        return {node.name for node in self._nodes if self._conditions[node.name].is_in_use and self._differs(node)}

    def removals(self) -> Iterator[Change]:
        kubernetes, ironic = self._kubernetes, self._registrar.ironic
        for name, host in self.leaving.items():
            stalled = partial(stalls.of_hosts, self._registrar, {name: host})
            yield Change("remove", name_of(host), partial(see_off, kubernetes, ironic, host, stalled))
        for host in *self.placement.surplus, *self._to_redo():
            yield Change("remove", name_of(host), partial(detach_and_delete, kubernetes, ironic, host))

    def new_addresses(self) -> Iterator[Change]:
        """For provisioned hosts, which cannot be made anew."""
        for node in self._nodes:
            host = self.placement.hosts[node.name]
            is_provisioned = state_of(host) == "provisioned" and node.name not in self.leaving
            if (
                is_provisioned
                and not self._conditions[node.name].claim
                and "bmc.address" in manifests.edits(node, host)
            ):
                yield Change("update", name_of(host), partial(readdress, self._kubernetes, host, node.bmc.address))

    def doomed_secrets(self) -> Iterator[Change]:
        kubernetes, context = self._kubernetes, self._registrar.context
        secrets = manifests.secrets_of(self._registrar, kubernetes.present)
        for node in self._registrar.nodes:
            if not ((secret := secrets.get(manifests.secret_place(node))) and is_ours(context, secret)):
                continue
            if node.name not in self.placement.hosts and secret["metadata"].get("ownerReferences"):
                # Kubernetes collects the Secret of a deleted host a moment later, and would take it from the new host.
                host = reference(hosts.HOST_API, "BareMetalHost", node.name, node.namespace)
                yield Change("remove", name_of(secret), partial(delete_with_its_parts, kubernetes, host))
            elif is_leaving(secret):  # BMO would hold on to it for as long as the host exists.
                yield Change("remove", name_of(secret), partial(let_go, kubernetes, secret))

    def _to_redo(self) -> Iterator[Object]:
        """The free hosts that differ from their nodes, or have failed, or have stalled."""
        found, now = self.placement.hosts, self._conditions
        staying = [
            node for node in self._nodes if node.name not in self.leaving and now[node.name].stage is not Stage.LEAVING
        ]
        free = [node for node in staying if not now[node.name].is_in_use]
        stalled = stalls.of_hosts(self._registrar, {n.name: found[n.name] for n in free if not now[n.name].is_ready})
        return (
            found[node.name] for node in free if node.name in stalled or now[node.name].error or self._differs(node)
        )

    def _differs(self, node: Node) -> bool:
        """In a way that only a new host can follow: its hardware, or a field that BMO lets nobody change."""
        host, revision = self.placement.hosts[node.name], self._registrar.lab.revision(node)
        is_outdated = annotations(host).get(manifests.REVISION, revision) != revision
        return is_outdated or not manifests.FIXED.isdisjoint(manifests.edits(node, host))
