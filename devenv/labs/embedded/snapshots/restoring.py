"""Restoring: the snapshot is unpacked beside the lab, and then takes the place of the lab's state.

The ledger names the snapshot from before the first change until after the last, so that `up` can finish the work.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from devenv.backends.files import remove
from devenv.backends.snapshots.store import reading
from devenv.core import Steps, facts, kinds
from devenv.engine import A_DAY, Change, Question, Record, Step, Work, graph
from devenv.errors import DevenvError
from devenv.labs.embedded.snapshots import databases, state
from devenv.labs.embedded.snapshots.base import OnEmbeddedLab
from devenv.model.snapshot import BASELINE, BLANK, Snapshot

RESTORE, RESUME = "restore", "resume"
SECONDS_TO_ANSWER = 3


def origin_of(snapshot: Snapshot) -> facts.Origin:
    return facts.Origin(seed=snapshot.seed, label=snapshot.label)


@dataclass(eq=False)
class Restoring(OnEmbeddedLab):
    """The lab must have been assembled with the snapshot's origin."""

    name: str
    snapshot: Snapshot

    def among(self, steps: Sequence[Step]) -> list[Step]:
        """The lab's steps with ours. Those that start services wait until the state is in place."""
        before = Steps.LIBVIRT if self.vms else Steps.NAMESPACES, *(s.name for s in steps if s.phase == "prepare")
        early = {step.name for step in graph.leading_to(steps, before)}
        ours = [Step(RESTORE, "configure", self._restore, before, A_DAY)]
        if self.vms:
            ours.append(Step(RESUME, "configure", self._resume, (Steps.VMS, Steps.VLANS, Steps.DHCP), A_DAY))

        def waiting(step: Step) -> Step:
            last = ours[-1].name if step.name == Steps.BMCS else RESTORE
            return step if step.name in early else replace(step, needs=(*step.needs, last))

        return [*map(waiting, steps), *ours]

    @property
    def last_step(self) -> str:
        return RESUME if self.vms else RESTORE

    def _restore(self) -> Work:
        label = "the lab as `up` made it" if self.name in (BASELINE, BLANK) else f"the snapshot {self.name}"
        yield Record(self._stage)
        yield Change("update", f"the lab's state, to {label}", self._exchange)
        if not self.vms:
            yield Record(self._finish)

    def _resume(self) -> Work:
        assert self.vms
        yield from self.vms.ensure_resumed(self.snapshot, self.sandbox_scratch)
        yield Record(self._finish)

    def _stage(self) -> None:
        """What needs space, or may find damage, comes before any change."""
        snapshot, age = self.snapshot, datetime.now(UTC) - self.snapshot.saved_at
        self.remove_scratch()
        try:
            self.store.verify_layers(self.name, snapshot)
            with reading(self.name):
                self.store.chunks.unpack(snapshot.working_folder, self.scratch)
                self.store.chunks.unpack(snapshot.sandbox, self.sandbox_scratch)
            if (database := self.scratch / state.IRONIC_DATABASE).exists():
                databases.move_ironic(database, age, snapshot.working_dir, str(self.layout.root))
            if (simulator := self.scratch / state.SIMULATOR_STATE).exists():
                databases.move_faults(simulator, age)
            if self.vms:
                self.vms.stage_disks(snapshot, self.scratch)
        except BaseException:
            self.remove_scratch()
            raise

    def _exchange(self) -> None:
        snapshot, root = self.snapshot, self.layout.root
        self.ledger.set_together((facts.RESTORING, self.name), (facts.ORIGIN, origin_of(snapshot)))
        self.services.kill({*self.stateful_services()} - {"ironic"})
        if self.vms:
            self.vms.remove_all()  # Before Ironic changes, or their agents would call it about another past.
        if not self._change_under_ironic():
            self.services.kill({"ironic"})
            state.OF_IRONIC.exchange(root, self.scratch)
        for kubeconfig in self.scratch.glob(state.KUBECONFIGS):
            self.ledger.claim(kinds.PATH, root / kubeconfig.name)
        if (self.scratch / state.PROVISIONED_IMAGES).exists():
            self.ledger.claim(kinds.PATH, root / state.PROVISIONED_IMAGES)
        for entries in state.OF_THE_WORKING_FOLDER, self.kubeconfigs():
            entries.exchange(root, self.scratch)
        remove(self.layout.services / "fkas")  # Its token is of an account that may no longer exist.
        if self.vms:
            self.vms.exchange(snapshot, self.scratch, self.sandbox_scratch)
        self.ledger.set_together(*((fact, snapshot.facts.get(fact.name, fact.default)) for fact in state.FACTS))
        self.ledger.forget(facts.PIVOTING)
        self.ledger.update(facts.FKAS, lambda cluster: cluster and cluster | {"instance": ""})

    def _change_under_ironic(self) -> bool:
        """An idle Ironic keeps all that it knows in its database, and need not spend seconds on a restart."""
        live, saved = (folder / state.IRONIC_DATABASE for folder in (self.layout.root, self.scratch))
        if live.exists() and saved.exists() and Question(self.ironic.is_ready, SECONDS_TO_ANSWER).answer_or(False):
            with contextlib.suppress(DevenvError):
                return databases.replace_rows(live, saved)
        return False

    def _finish(self) -> None:
        self.ledger.forget(facts.RESTORING)
        self.remove_scratch()
        self.store.tidy()
