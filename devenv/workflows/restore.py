"""`snapshot restore` and `reset`: the lab gets an earlier state, and keeps the code that it runs."""

from collections.abc import Sequence

from devenv.backends import privileged
from devenv.core import Assembly, Steps, facts
from devenv.documents import Status
from devenv.engine import Step, graph, runner
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.labs import factory
from devenv.labs.embedded.snapshots.base import provider_of
from devenv.labs.embedded.snapshots.fitting import Fitting
from devenv.labs.embedded.snapshots.restoring import Restoring, origin_of
from devenv.model.snapshot import BASELINE, BLANK, DamagedSnapshotError, Snapshot
from devenv.workflows import load, running, snapshot, status, verify
from devenv.workflows.convergence import all_steps
from devenv.workflows.target import Target

# These would mend the hosts, and a snapshot may have been saved for the sake of a host that has failed.
OF_THE_HOSTS = Steps.HOSTS, "host-manifests", "verify"


def restore(target: Target, name: str) -> Status:
    with running.changing(target):
        saved = snapshot.require_snapshot(target, name).load(name)
        assembly = _assembled(target, saved, hint=f"Run `devenv up --from {name}`.")
        if misfits := _misfits(target, assembly, saved):
            raise misfit(name, misfits)
        return _return_to(target, assembly, name, saved)


def reset(target: Target) -> Status:
    """Without a baseline that fits, the lab is emptied and built anew, and that state becomes the baseline."""
    with running.changing(target):
        assembly = _assembled(target, None, hint="Run `devenv up`.")
        store, reasons = Fitting(assembly).store, ["`up` has not saved it"]
        if baseline := store.readable().get(BASELINE):
            with_origin = _assembled(target, baseline, hint="")
            if not (reasons := _misfits(target, with_origin, baseline)):
                try:
                    return _return_to(target, with_origin, BASELINE, baseline)
                except DamagedSnapshotError as error:
                    reasons = [error.message]
        target.reporter.warn([f"the lab is built anew, since its first state is of no use: {'; '.join(reasons)}"])
        if assembly.ledger.has(facts.RESTORING):
            assembly.ledger.set(facts.RESTORING, BLANK)
        store.delete(BASELINE)
        steps = Restoring(assembly, BLANK, _blank(assembly)).among(all_steps(assembly, with_fkas=False))
        if assembly.settings.devenv_quick_reset:
            steps.append(snapshot.baseline_step(assembly))
        _run(target, assembly, steps)
        return status.document(assembly, verify.SECONDS_TO_ANSWER, verified=True)


def finish(target: Target) -> None:
    """Put in place the state that the ledger names. `up` then starts the services as it does after a reboot."""
    assembly = load.stored(target, online=True)
    assert assembly
    name = assembly.ledger.get(facts.RESTORING)
    try:
        restoring = Restoring(assembly, name, _blank(assembly) if name == BLANK else Fitting(assembly).store.load(name))
        _run(target, assembly, graph.leading_to(restoring.among(all_steps(assembly)), [restoring.last_step]))
    except DevenvError as error:
        if not isinstance(error, InterruptError):
            error.hint = "Mend that and run `devenv up`, or give the snapshot up with `devenv down`."
        raise


def misfit(name: object, reasons: Sequence[str]) -> UsageError:
    return UsageError(
        "\n  ".join([f"the snapshot {name} does not fit the lab:", *reasons]),
        hint="Nothing was changed. Go back to the settings and the code with which the snapshot was saved.",
    )


def _assembled(target: Target, saved: Snapshot | None, *, hint: str) -> Assembly:
    provider_of(stored := load.existing(target))
    if not facts.is_up(ledger := stored.ledger):
        raise DevenvError(f"lab {target.lab} is down", hint=hint)
    settings = load.workload_settings(target, ledger) if saved and _has_fkas(saved) else stored.settings
    origin = origin_of(saved) if saved else None
    pivot: facts.Pivot = saved.facts.get(facts.PIVOT.name, {}) if saved else {}
    return factory.assemble(settings, ledger, keeps_code=True, origin=origin, pivot=pivot)


def _misfits(target: Target, assembly: Assembly, saved: Snapshot) -> list[str]:
    fitting = Fitting(assembly)
    if differences := fitting.of_settings(saved, assembly.ledger.get(facts.SETTINGS)):
        return differences
    # These usually have nothing to do, and would only fill the screen.
    if any(runner.plan(fetching := [step for step in all_steps(assembly) if step.phase == "prepare"])):
        running.run(target, assembly.lab, fetching)
    return list(fitting.of_programs(saved))


def _has_fkas(saved: Snapshot) -> bool:
    return bool(saved.facts.get(facts.FKAS.name))


def _blank(assembly: Assembly) -> Snapshot:
    return Snapshot(seed=assembly.lab.seed, label=assembly.context.label)


def _return_to(target: Target, assembly: Assembly, name: str, saved: Snapshot) -> Status:
    steps = all_steps(assembly, with_fkas=_has_fkas(saved))
    steps = Restoring(assembly, name, saved).among(steps)
    _run(target, assembly, graph.part_of(steps, lambda step: step.name not in OF_THE_HOSTS))
    return status.document(assembly, verify.SECONDS_TO_ANSWER, verified=True)


def _run(target: Target, assembly: Assembly, steps: Sequence[Step]) -> None:
    if assembly.provider.needs_root():
        privileged.start()
    running.run(target, assembly.lab, steps)
