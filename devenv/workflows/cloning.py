"""`up --from`: a new lab gets a snapshot, as the state that it starts from and that `reset` returns to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from devenv import config
from devenv.backends.snapshots import archive
from devenv.backends.snapshots.layers import Layers
from devenv.backends.snapshots.store import Store
from devenv.config import places, shape
from devenv.core import Steps, facts
from devenv.core.proxies import using_proxies
from devenv.engine import A_DAY, Change, Record, Step, Work, graph
from devenv.errors import DevenvError, UsageError
from devenv.labs import factory
from devenv.labs.embedded.snapshots.fitting import Fitting
from devenv.labs.embedded.snapshots.restoring import origin_of
from devenv.model.layout import Layout
from devenv.model.snapshot import BASELINE, NAME, DamagedSnapshotError, Snapshot
from devenv.workflows import load, restore, running
from devenv.workflows.convergence import Convergence, all_steps
from devenv.workflows.target import Target


@dataclass(frozen=True)
class Source:
    snapshot: Snapshot
    copy_to: Callable[[Store], object]
    is_foreign: bool = False  # It came as a file, which anybody may have written.


def adopt(target: Target, origin: str) -> None:
    """Ends with the lab up and in mid-restore, so that `up` goes on from there."""
    source, ledger = _find(target, origin), facts.read_ledger(target.state_folder)
    snapshot = source.snapshot
    if facts.is_up(ledger):
        if ledger.get(facts.STARTED_FROM) == snapshot.id:
            target.reporter.warn([f"the lab was made from {origin} already; `devenv reset` returns it there"])
            return
        raise UsageError(
            f"lab {target.lab} is up already, and --from makes a new lab",
            hint="Use another --lab, run `devenv down` first, or use `devenv snapshot restore`.",
        )
    resolved = load.resolve(target, shape.of_a_snapshot(snapshot.settings) | {"BOOTSTRAP_CLUSTER": "embedded"})
    assembly = factory.assemble(resolved.settings, ledger, online=True, origin=origin_of(snapshot))
    fitting, convergence = Fitting(assembly), Convergence(assembly, resolved)
    if misfits := fitting.of_settings(snapshot, resolved.saved):
        raise restore.misfit(origin, misfits)
    if source.is_foreign and fitting.vms and (part := next(fitting.vms.foreign_parts(snapshot), None)):
        raise DamagedSnapshotError(origin, f"one of its VMs would use {part}, which is outside the lab")

    def take() -> Work:
        yield Record(fitting.claim_store)
        yield Change("create", f"a copy of the snapshot {origin}", partial(source.copy_to, fitting.store))
        yield Record(fitting.store.save, BASELINE, snapshot)

    with using_proxies(assembly.lab):
        convergence.validate_records()
        convergence.validate()
        convergence.get_ready()
        steps = all_steps(assembly, convergence.missing_packages)
        running.run(target, assembly.lab, [step for step in steps if step.phase == "prepare"])
        if misfits := list(fitting.of_programs(snapshot)):
            raise restore.misfit(origin, misfits)
    ledger.set(facts.SETTINGS, resolved.saved)
    taking = Step("snapshot", "configure", take, (Steps.FOLDER,), A_DAY)
    running.run(target, assembly.lab, [*graph.leading_to(steps, [Steps.FOLDER]), taking])
    # A lab that returns to a snapshot of its own gets its ports back, for the shells that still name them.
    is_its_own = snapshot.working_dir == str(assembly.layout.root)
    ledger.set_together(
        (facts.PORTS, snapshot.facts.get(facts.PORTS.name, {}) if is_its_own else {}),
        (facts.ORIGIN, origin_of(snapshot)),
        (facts.STARTED_FROM, snapshot.id),
        (facts.RESTORING, BASELINE),
        (facts.REMEMBERED, convergence.remembered),
    )


def _find(target: Target, origin: str) -> Source:
    """A name is that of a snapshot of this lab, or else of a file, or else of the one other lab that has it."""
    lab, _, name = origin.rpartition(":")
    stores = {other: store for other, store in _stores(target).items() if NAME.fullmatch(name) and store.has(name)}
    if (store := stores.get(lab or target.lab)) is None:
        if (path := Path(origin)).is_file():
            layers = Layers(Layout(path).layers)  # Only its name matters.
            return Source(archive.read(path, layers), partial(archive.read, path, layers), is_foreign=True)
        if lab or len(stores) != 1:
            choices = " or ".join(f"{other}:{name}" for other in stores)
            hint = f"Pass --from {choices}." if stores else "`devenv snapshot list --lab LAB` shows a lab's snapshots."
            raise UsageError(f"{origin} is neither a file nor a snapshot of one lab", hint=hint)
        (store,) = stores.values()
    store.verify(origin, snapshot := store.load(name))
    return Source(snapshot, partial(store.copy_to, name=origin, snapshot=snapshot))


def _stores(target: Target) -> dict[str, Store]:
    stores = {}
    for path in sorted(places.state_root(target.environ).glob("*/ledger.json")):
        try:
            saved = facts.read_ledger(path.parent).get(facts.SETTINGS)
        except DevenvError:
            continue
        if saved:
            stores[path.parent.name] = Store(Layout(config.restore(saved, target.environ).working_dir))
    return stores
