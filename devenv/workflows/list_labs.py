"""`list`: a line for each of the user's labs."""

from collections.abc import Mapping

from devenv.config import places
from devenv.core import facts
from devenv.documents import SCHEMA, Labs, LabSummary
from devenv.engine import scope
from devenv.errors import DevenvError
from devenv.workflows import load
from devenv.workflows.health import SECONDS_FOR_A_REPORT, Ailment, Health
from devenv.workflows.target import Target


def list_labs(environ: Mapping[str, str]) -> Labs:
    ledgers = sorted(places.state_root(environ).glob("*/ledger.json"))
    targets = [Target(path.parent.name, environ=environ) for path in ledgers]
    return {"schema": SCHEMA, "labs": scope.in_parallel(_summary, targets, limit=len(targets) or 1)}


def _summary(target: Target) -> LabSummary:
    summary = LabSummary(lab=target.lab, cluster="", nodes=0, state="unreadable", working_dir="", not_answering=[])
    try:
        assembly = load.stored(target)
    except DevenvError:
        assembly = None
    if assembly is None:
        return summary
    summary["cluster"], summary["nodes"] = assembly.settings.bootstrap_cluster, len(assembly.lab.nodes)
    summary["state"], summary["working_dir"] = "down", str(assembly.layout.root)
    if facts.is_up(assembly.ledger):
        health = Health(assembly, SECONDS_FOR_A_REPORT)
        summary["state"] = "stopped" if health.is_stopped else "running"
        summary["not_answering"] = [one.service for one in health.troubles if one.ailment is not Ailment.STOPPED]
    return summary
