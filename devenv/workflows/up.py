"""`up`, and the commands that stop after one of its phases."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from devenv.backends import cache_use, privileged
from devenv.backends.files import File, as_json
from devenv.backends.services import SUPERVISOR
from devenv.backends.templates import render
from devenv.core import Assembly, Steps, facts
from devenv.core.proxies import using_proxies
from devenv.documents import Status, StepTiming
from devenv.engine import Step, events, scope
from devenv.engine.timeline import describe
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.workflows import load, losses, restart, running, status, verify
from devenv.workflows.convergence import Convergence
from devenv.workflows.target import Target


def up(
    target: Target,
    *,
    until: str = "verify",
    recreate: bool = False,
    yes: bool = False,
    timeline: str | None = None,
    origin: str | None = None,
) -> Status:
    """`origin` is the snapshot, or the exported file, from which a new lab starts."""
    with running.changing(target):
        _take_snapshot(target, origin)
        if until in ("launch", "verify"):
            _finish_pivot(target)
        convergence = Convergence(*load.wanted(target, online=True, may_destroy=recreate), until)
        assembly, settings = convergence.assembly, convergence.assembly.settings
        target.reporter.say(f"Lab {target.lab}: {settings.bootstrap_cluster} ({settings.cluster_reason})")
        target.reporter.warn(convergence.notices)
        with using_proxies(assembly.lab):
            convergence.validate_records()
            before = load.as_it_is(target, assembly)
            revived = _revive(target, before) if before and convergence.reaches("configure") else []
            convergence.validate()
            if not recreate:
                _refuse_losses(target, convergence, before)
            agreed = _require_confirmations(assembly, given=yes) if convergence.reaches("launch") else []
            convergence.get_ready()
            try:
                timings = _run(target, convergence, agreed, timeline, revived)
            except DevenvError as error:
                if not isinstance(error, InterruptError) and assembly.layout.logs.is_dir():
                    _investigate(assembly, error)
                raise
            report = status.document(assembly, verify.SECONDS_TO_ANSWER, verified=convergence.reaches("verify"))
    if convergence.reaches("verify") and not report["ready"]:
        raise DevenvError("\n  ".join(["the lab has changed just now:", *report["problems"]]), hint="Run `devenv up`.")
    return {**report, "steps": timings}


def _take_snapshot(target: Target, origin: str | None) -> None:
    """The imports are late, since most runs have no snapshot to deal with."""
    if origin is not None:
        from devenv.workflows import cloning

        cloning.adopt(target, origin)
    if facts.read_ledger(target.state_folder).has(facts.RESTORING):
        from devenv.workflows import restore

        restore.finish(target)


def _finish_pivot(target: Target) -> None:
    if facts.read_ledger(target.state_folder).has(facts.PIVOTING):
        from devenv.workflows import pivot

        _revive(target, load.existing(target))
        pivot.finish(target)


def _revive(target: Target, before: Assembly) -> list[events.Finished]:
    """First of all, since whatever else `up` asks of a hung service would take minutes, and tell nothing."""
    finished: list[events.Finished] = []
    if troubles := restart.unresponsive(before):
        if any(trouble.service == SUPERVISOR for trouble in troubles) and not before.context.privileges.rootless:
            privileged.start()
        running.run(target, before.lab, [restart.revival(before, troubles)], partial(_keep, finished))
    return finished


def _refuse_losses(target: Target, convergence: Convergence, before: Assembly | None) -> None:
    destroyed = convergence.destructive_changes()
    if before and convergence.reaches("configure"):
        if not destroyed and (steps := losses.steps_to_find_out(before, convergence.assembly)):
            _start_apis(target, before, steps)
            convergence.validate()
            destroyed = convergence.destructive_changes()
        destroyed += losses.of_hosts(before, convergence.assembly)
    if destroyed:
        raise UsageError(
            "\n  ".join(["these settings would destroy data:", *destroyed]),
            hint="Nothing was destroyed. Pass --recreate to go ahead.",
        )


def _start_apis(target: Target, before: Assembly, steps: list[Step]) -> None:
    """If the old settings no longer work, the nodes' disks must tell."""
    if before.provider.needs_root():
        privileged.start()
    try:
        running.run(target, before.lab, steps)
    except InterruptError:
        raise
    except DevenvError as error:
        target.reporter.warn([f"the lab cannot tell which hosts are in use: {error.message}"])


def _keep(finished: list[events.Finished], event: events.Event) -> None:
    if isinstance(event, events.Finished):
        finished.append(event)


def _require_confirmations(assembly: Assembly, *, given: bool) -> list[str]:
    """The keys of the confirmations that the user gives now."""
    agreed = assembly.ledger.get(facts.AGREED)
    new = [one for part in assembly.parts for one in part.confirmations() if one.key not in agreed]
    if new and not (given or assembly.settings.devenv_yes):
        raise UsageError(
            "\n  ".join(["this lab needs your agreement:", *scope.in_parallel(lambda one: one.describe(), new)]),
            hint="Nothing was changed. Pass --yes, or set DEVENV_YES=true, to go ahead.",
        )
    return [one.key for one in new]


def _run(
    target: Target, convergence: Convergence, agreed: list[str], drawing: str | None, finished: list[events.Finished]
) -> list[StepTiming]:
    """The steps' timings are kept, and drawn, whether or not the run succeeds."""
    assembly, steps = convergence.assembly, convergence.steps()
    if convergence.reaches("verify") and assembly.settings.devenv_quick_reset and assembly.provider.is_new():
        from devenv.workflows.snapshot import baseline_step

        steps.append(baseline_step(assembly))
    try:
        with _recorded(convergence, agreed) if convergence.reaches("configure") else contextlib.nullcontext():
            running.run(target, assembly.lab, steps, partial(_keep, finished))
    finally:
        timings = describe(finished)
        with contextlib.suppress(OSError):
            if assembly.layout.logs.is_dir():
                File(assembly.layout.logs / "steps.json", as_json(timings)).write()
        if drawing and timings:
            total = max(step["start"] + step["seconds"] for step in timings) or 1
            File(Path(drawing), render("timeline.svg.xml", title="devenv up", steps=timings, total=total)).write()
    return timings


@contextlib.contextmanager
def _recorded(convergence: Convergence, agreed: list[str]) -> Iterator[None]:
    """The ledger learns what the lab is to be before the run, and which services it has after the run."""
    assembly = convergence.assembly
    assembly.ledger.set(facts.SETTINGS, convergence.resolved.saved)
    assembly.ledger.forget(facts.NEXT_TRAIN)
    assembly.ledger.set(facts.REMEMBERED, convergence.remembered)
    if agreed:
        assembly.ledger.update(facts.AGREED, lambda earlier: earlier + agreed)
    try:
        yield
        cache_use.seen_all()
    finally:
        assembly.ledger.set(facts.SERVICES, [service.name for service in assembly.provider.service_statuses()])


def _investigate(assembly: Assembly, error: DevenvError) -> None:
    """Add what `doctor` and `logs --bundle` would tell, so that a CI job's log is enough."""
    from devenv.workflows import bundle, diagnosis

    with contextlib.suppress(DevenvError, OSError):
        if error.step == Steps.HOSTS:
            broken = diagnosis.broken_links(assembly)
            error.message += "".join(f"\n\n{node.name}: FAIL - {link.name}: {link.evidence}" for node, link in broken)
        bundle.write(assembly, path := assembly.layout.logs / "failure.tar.gz")
        error.hint = f"{error.hint}\nThe logs and the lab's state, for a bug report: {path}".strip()
