"""`plan`: what `up` would change."""

from devenv.core.proxies import using_proxies
from devenv.documents import SCHEMA, Plan, PlannedChange
from devenv.engine import runner
from devenv.workflows import load
from devenv.workflows.convergence import Convergence
from devenv.workflows.target import Target


def plan(target: Target, *, until: str = "verify", recreate: bool = False) -> Plan:
    convergence = Convergence(*load.wanted(target, may_destroy=True), until)
    target.reporter.warn(convergence.notices)
    with using_proxies(convergence.assembly.lab):
        convergence.validate()
        if not recreate:
            target.reporter.warn(f"needs --recreate: {change}" for change in convergence.destructive_changes())
        changes = [
            PlannedChange(step=step.name, action=change.action, resource=change.resource)
            for step, change in runner.plan(convergence.steps())
        ]
    return {"schema": SCHEMA, "changes": changes}
