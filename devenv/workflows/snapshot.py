"""`snapshot save`, `list`, `delete` and `export`."""

from pathlib import Path

from devenv.backends.snapshots import archive
from devenv.backends.snapshots.store import Store
from devenv.core import Assembly, Steps, facts
from devenv.documents import SCHEMA, SnapshotEntry, Snapshots
from devenv.engine import A_DAY, Change, Record, Step, Work, graph, only, scope
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.labs.embedded.snapshots.base import provider_of
from devenv.labs.embedded.snapshots.saving import Saving, SavingNewLab
from devenv.model.snapshot import BASELINE, require_valid
from devenv.workflows import load, running
from devenv.workflows.convergence import all_steps
from devenv.workflows.target import Target


def save(target: Target, name: str, *, replace: bool = False) -> None:
    require_valid(name)
    with running.changing(target):
        saving = Saving(assembly := load.existing(target))
        if saving.store.has(name) and not replace:
            raise UsageError(f"lab {target.lab} has a snapshot {name} already", hint="Pass --replace to replace it.")
        running.require_running(assembly)

        def work() -> Work:
            yield Change("create", f"the snapshot {name}", lambda: saving.save(name))

        # An earlier devenv's namespace agent cannot pause the lab.
        agent = graph.part_of(all_steps(assembly), lambda step: step.name == Steps.NAMESPACES)
        running.run(target, assembly.lab, [*agent, Step("snapshot", "launch", work, (Steps.NAMESPACES,), A_DAY)])
    target.reporter.say(f"Saved {name}.")


def baseline_step(assembly: Assembly) -> Step:
    """Saves what `reset` returns to. A lab is no less ready if that fails."""

    def save_baseline() -> None:
        try:
            SavingNewLab(assembly).save(BASELINE)
        except InterruptError:
            raise
        except (DevenvError, OSError) as error:
            scope.notice(f"the first `devenv reset` will be slow, since the lab could not be saved: {error}")

    return Step("baseline", "verify", only(Record(save_baseline)), ("verify",), A_DAY)


def listing(target: Target) -> Snapshots:
    store = _store_of(target)
    found = store.readable()
    parts = {name: store.parts(snapshot) for name, snapshot in found.items()}

    def entry(name: str) -> SnapshotEntry:
        if (snapshot := found.get(name)) is None:
            return SnapshotEntry(name=name, readable=False, saved_at="", nodes=0, bytes=0, own_bytes=0)
        own = parts[name].difference(*(paths for other, paths in parts.items() if other != name))
        time, nodes = snapshot.saved_at.isoformat(timespec="seconds"), int(snapshot.settings["NUM_NODES"])
        return SnapshotEntry(
            name=name, readable=True, saved_at=time, nodes=nodes, bytes=_size(parts[name]), own_bytes=_size(own)
        )

    return {"schema": SCHEMA, "snapshots": sorted(map(entry, store.names()), key=lambda one: one["saved_at"])}


def delete(target: Target, name: str) -> None:
    with running.changing(target):
        store = require_snapshot(target, name)
        if facts.read_ledger(target.state_folder).get(facts.RESTORING) == name:
            raise UsageError(f"the restore of {name} has not been finished", hint="Run `devenv up` first.")
        store.delete(name)
    target.reporter.say(f"Deleted {name}.")


def export(target: Target, name: str, file: Path) -> None:
    store = require_snapshot(target, name)
    if not file.parent.is_dir() or (file.exists() and not file.is_file()):
        raise UsageError(f"cannot write {file}: it must be a plain file in a folder that exists")
    archive.write(store, name, file)
    target.reporter.say(f"Wrote {file}. It holds the lab's secrets, so keep it private.")


def require_snapshot(target: Target, name: str) -> Store:
    require_valid(name)
    if not (store := _store_of(target)).has(name):
        names = ", ".join(store.names()) or "none; `devenv snapshot save NAME` saves one"
        raise UsageError(f"lab {target.lab} has no snapshot named {name}", hint=f"It has {names}.")
    return store


def _store_of(target: Target) -> Store:
    return Store(provider_of(load.existing(target)).layout)


def _size(paths: set[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.exists())
