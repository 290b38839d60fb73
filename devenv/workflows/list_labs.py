"""`list`: a line for each of the user's labs, without asking its APIs."""

from collections.abc import Mapping

from devenv.config import places
from devenv.core import facts
from devenv.documents import SCHEMA, Labs, LabSummary
from devenv.errors import DevenvError
from devenv.workflows import load
from devenv.workflows.target import Target


def list_labs(environ: Mapping[str, str]) -> Labs:
    ledgers = sorted(places.state_root(environ).glob("*/ledger.json"))
    return {"schema": SCHEMA, "labs": [_summary(Target(path.parent.name, environ=environ)) for path in ledgers]}


def _summary(target: Target) -> LabSummary:
    try:
        assembly = load.stored(target)
    except DevenvError:
        assembly = None
    if assembly is None:
        return {"lab": target.lab, "cluster": "", "nodes": 0, "state": "unreadable", "working_dir": ""}
    state = "down"
    if facts.is_up(assembly.ledger):
        state = "running" if any(service.running for service in assembly.provider.service_statuses()) else "stopped"
    cluster, nodes, root = assembly.settings.bootstrap_cluster, len(assembly.lab.nodes), str(assembly.layout.root)
    return {"lab": target.lab, "cluster": cluster, "nodes": nodes, "state": state, "working_dir": root}
