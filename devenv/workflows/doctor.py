"""`doctor`: whether this host is fit for the lab, or why one node is stuck."""

from collections.abc import Sequence
from dataclasses import asdict

from devenv.core import Finding
from devenv.documents import SCHEMA, Diagnosis
from devenv.workflows import load, preflight
from devenv.workflows.diagnosis import Chain, Link
from devenv.workflows.target import Target


def examine(target: Target, node: str | None) -> Sequence[Finding] | Sequence[Link]:
    if node is not None:
        assembly = load.existing(target)
        return list(Chain(assembly, assembly.lab.node(node)).follow())
    assembly, resolved = load.wanted(target)
    target.reporter.warn(resolved.notices)
    return preflight.findings(assembly)


def document(results: Sequence[Finding] | Sequence[Link], node: str | None) -> Diagnosis:
    ok, entries = all(result.ok for result in results), [asdict(result) for result in results]
    return {"schema": SCHEMA, "ok": ok, "links": entries} if node else {"schema": SCHEMA, "ok": ok, "findings": entries}
