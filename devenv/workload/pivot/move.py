"""One pivot, in either direction, as steps that can be run again from wherever they were cut short.

Ironic does not run from before the first object is copied until after the last original is gone. In between, clusterctl
takes the pause off each original just before it deletes that, and BMO would begin to wipe the host.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from devenv.backends.clusterctl import Clusterctl
from devenv.backends.files import File
from devenv.backends.kube import Kubernetes, namespace
from devenv.backends.tools import Tool
from devenv.components import prepare
from devenv.components.controllers.clusterctl import program_of
from devenv.components.enrollment.placement import hosts_in
from devenv.core import Assembly, Steps, facts
from devenv.core.management import Management
from devenv.engine import A_DAY, Change, NotYetError, Record, Step, Wait, Work, graph, only, wait_for
from devenv.labs.embedded.provider import EmbeddedProvider
from devenv.workload.own_clusters import CAPI
from devenv.workload.pivot import clusters, hosts, transfer

NEED_IRONIC = {Steps.IRONIC, Steps.UNENROLL, Steps.DHCP, Steps.DATABASE, "keepalived"}
OF_THE_HOSTS = {"host-manifests", Steps.HOSTS, "verify"}
SECONDS_TO_REST, SECONDS_TO_SETTLE = 300, 1800


def management_of(assembly: Assembly) -> Management:
    """The imports are late, since each would bring in the whole of its kind of lab."""
    if isinstance(assembly.provider, EmbeddedProvider):
        from devenv.labs.embedded.management import EmbeddedManagement

        return EmbeddedManagement(assembly)
    from devenv.labs.host.management import HostManagement

    return HostManagement(assembly)


def unrest(kubernetes: Kubernetes) -> list[str]:
    """Why the objects cannot move just now."""
    return [*hosts.busy(kubernetes), *clusters.unsettled(kubernetes)]


def without_ironic(steps: Sequence[Step]) -> list[Step]:
    return graph.part_of(steps, lambda step: step.name not in NEED_IRONIC | OF_THE_HOSTS)


@dataclass
class Move:
    """Both assemblies are of the same lab, and share its ledger."""

    source: Assembly
    destination: Assembly

    def __post_init__(self) -> None:
        self._ledger = self.source.ledger

    @property
    def has_arrived(self) -> bool:
        return self._ledger.get(facts.PIVOT) == self.destination.context.pivot

    @property
    def is_copying(self) -> bool:
        return "objects" in self._ledger.get(facts.PIVOTING) and not self.has_arrived

    def begin(self) -> None:
        ends = facts.Pivoting(source=self.source.context.pivot, destination=self.destination.context.pivot)
        self._ledger.set(facts.PIVOTING, ends)

    def is_past_return(self) -> bool:
        return self.has_arrived or any(one.is_past_return() for one in self._transfers().values())

    def fetching(self) -> Step:
        return prepare.cache_step("clusterctl", [self._clusterctl_tool.artifact], needs=())

    def installing(self, steps: Sequence[Step]) -> list[Step]:
        """`steps` are the destination's."""
        return graph.leading_to(without_ironic(steps), management_of(self.destination).steps_that_install())

    def moving(self) -> Step:
        return Step("move", "launch", self._move, timeout=A_DAY)

    def undoing(self) -> Step:
        """Only before the move is past return."""

        def work() -> Work:
            for one in self._transfers().values():
                yield from one.ensure_undone()

        return Step("turn-back", "launch", work, timeout=A_DAY)

    def stopping_over(self, steps: Sequence[Step]) -> list[Step]:
        """Those of the destination's `steps` that it takes for clusterctl to move the objects on from there."""
        kept = without_ironic(steps)
        return [*kept, self._waiting_for_clusters(tuple(step.name for step in kept), running=False)]

    def settling(self, steps: Sequence[Step]) -> list[Step]:
        """The destination's `steps`, with those that hand the hosts and the clusters to its controllers."""
        kubernetes, controllers = self.destination.kubernetes, [one.name for one in self.destination.lab.controllers]
        ours = [
            Step(
                "release", "launch", partial(hosts.ensure_released, kubernetes), (Steps.BMO, Steps.IRONIC, Steps.BMCS)
            ),
            Step("adoption", "launch", only(Wait(hosts.Adoption(self.destination).wait)), ("release",), A_DAY),
            self._waiting_for_clusters(("adoption", *controllers), running=True),
            Step("departure", "launch", self._depart, ("release", *controllers), after=("fkas",)),
        ]
        later = {"host-manifests": ("adoption",), "verify": ("clusters", "departure")}
        return [*(replace(step, needs=(*step.needs, *later.get(step.name, ()))) for step in steps), *ours]

    def _waiting_for_clusters(self, needs: tuple[str, ...], *, running: bool) -> Step:
        settled = partial(clusters.have_settled, self.destination.kubernetes, running=running)
        wait = Wait(wait_for, "the clusters' status", settled, timeout=SECONDS_TO_SETTLE, interval=0.5)
        return Step("clusters", "launch", only(wait), needs, A_DAY)

    def _depart(self) -> Work:
        yield from management_of(self.destination).ensure_receiving(is_moving=False)
        yield from management_of(self.source).ensure_left()
        # Whatever fails from here on is the lab's own trouble, which `up` deals with.
        yield Record(self._ledger.forget, facts.PIVOTING)

    @cached_property
    def _clusterctl_tool(self) -> Tool:
        return program_of(self.source.lab)

    def _transfers(self) -> dict[str, transfer.Transfer]:
        """By namespace."""
        keys = [tuple(key) for key in self._ledger.get(facts.PIVOTING).get("objects", [])]
        ends = self.source.kubernetes, self.destination.kubernetes
        places = sorted({key[3] for key in keys})
        return {place: transfer.Transfer(*ends, [key for key in keys if key[3] == place]) for place in places}

    def _move(self) -> Work:
        here = management_of(self.source)
        if not self.is_copying:
            # Preparing the destination may have taken minutes, in which a host can have been given work.
            yield Wait(wait_for, "the lab to be at rest", self._is_at_rest, timeout=SECONDS_TO_REST, interval=1)
            yield from self._ensure_listed()
        yield from here.ensure_ironic_stopped()
        yield from management_of(self.destination).ensure_receiving(is_moving=True)
        config = File(self.source.layout.services / "clusterctl-move/clusterctl.yaml", "{}\n")
        yield from config.changes()
        clusterctl = Clusterctl(self._clusterctl_tool.path, config.path, self.source.kubernetes.kubeconfig, {})
        for place, one in self._transfers().items():
            if not one.is_past_return():
                yield from one.ensure_undone()
                yield from hosts.ensure_held(self.source.kubernetes, place, one.originals().values())
                move = partial(clusterctl.move, place, self.destination.kubernetes.kubeconfig)
                yield Change("update", f"the objects in {place}, with `clusterctl move`", move)
            yield from one.ensure_completed()
        yield from here.ensure_ironic_emptied()
        yield Record(self._arrive)

    def _is_at_rest(self) -> bool:
        for reason in unrest(self.source.kubernetes):
            raise NotYetError(reason)
        return True

    def _ensure_listed(self) -> Work:
        source, destination = self.source.kubernetes, self.destination.kubernetes
        owners = [*hosts_in(source), *source.items(CAPI, "Cluster"), *source.items(CAPI, "ClusterClass")]
        places = sorted({item["metadata"]["namespace"] for item in owners})
        yield from destination.ensure_applied(map(namespace, places))
        objects = [list(key) for key in transfer.movable(source, destination, places)]
        yield Record(self._ledger.update, facts.PIVOTING, lambda known: known | facts.Pivoting(objects=objects))

    def _arrive(self) -> None:
        """FKAS must read the other cluster from now on, and forgets its own when it is restarted for that."""
        known = self._ledger.get(facts.FKAS)
        forgetful = known and known | facts.FkasClusters(instance="")
        self._ledger.set_together((facts.PIVOT, self.destination.context.pivot), (facts.FKAS, forgetful))
