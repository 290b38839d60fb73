"""`plan`: what `up` would change."""

from collections.abc import Iterable

from devenv.core.proxies import using_proxies
from devenv.documents import SCHEMA, Plan, PlannedChange
from devenv.engine import Change, runner
from devenv.workflows import load, losses, restart
from devenv.workflows.convergence import Convergence
from devenv.workflows.target import Target


def plan(target: Target, *, until: str = "verify", recreate: bool = False) -> Plan:
    convergence = Convergence(*load.wanted(target, may_destroy=True), until)
    target.reporter.warn(convergence.notices)
    with using_proxies(convergence.assembly.lab):
        convergence.validate_records()
        before = load.as_it_is(target, convergence.assembly)
        if before and (troubles := restart.unresponsive(before)):
            target.reporter.warn(["what else `up` would change cannot be known until every service answers"])
            return _document((restart.STEP, change) for change in restart.changes(before, troubles))
        convergence.validate()
        if not recreate:
            of_hosts = losses.of_hosts(before, convergence.assembly) if before else ()
            target.reporter.warn(
                f"needs --recreate: {loss}" for loss in (*convergence.destructive_changes(), *of_hosts)
            )
        return _document((step.name, change) for step, change in runner.plan(convergence.steps()))


def _document(changes: Iterable[tuple[str, Change]]) -> Plan:
    entries = [PlannedChange(step=step, action=change.action, resource=change.resource) for step, change in changes]
    return {"schema": SCHEMA, "changes": entries}
