"""`doctor`: whether this host is fit for the lab and the lab is well, or why one node is stuck."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

from devenv.core import Finding
from devenv.documents import SCHEMA, Diagnosis
from devenv.engine import Question
from devenv.errors import DevenvError, HostError
from devenv.workflows import load, preflight
from devenv.workflows.diagnosis import Chain, Link
from devenv.workflows.health import SECONDS_FOR_A_REPORT
from devenv.workflows.readiness import Readiness
from devenv.workflows.target import Target
from devenv.workload.chain import kubeadm_failures

THE_LAB, THE_CLUSTER = "the lab", "the workload cluster"


def examine(target: Target, node: str | None) -> Sequence[Finding] | Sequence[Link]:
    if node is not None:
        assembly = load.existing(target)
        return Chain(assembly, assembly.lab.node(node)).follow(SECONDS_FOR_A_REPORT)
    assembly, resolved = load.wanted(target)
    target.reporter.warn(resolved.notices)
    of_host = Question(
        lambda: [*preflight.findings(assembly), *preflight.of_the_system(assembly)], SECONDS_FOR_A_REPORT
    )
    running = load.as_it_is(target, assembly)
    of_lab: list[Finding] = []
    if running and running.layout.kubeconfig.exists():
        failures = Question(partial(kubeadm_failures, running), SECONDS_FOR_A_REPORT)
        of_lab = [*_of_the_lab(Readiness(running, SECONDS_FOR_A_REPORT)), *map(_of_kubeadm, failures.answer_or([]))]
    if error := of_host.failure():
        return [Finding("this machine", error.message, "an answer", "look at its container engine", False), *of_lab]
    return [*of_host.answer(), *of_lab]


def _of_the_lab(look: Readiness) -> list[Finding]:
    """A lab that is stopped altogether is no obstacle to `up`, which scripts run once `doctor` has passed."""
    if look.health.is_stopped:
        return []
    remedy = look.way_out[0].lower() + look.way_out[1:-1]
    return [Finding(THE_LAB, "; ".join(look.problems) or "ready", "a ready lab", remedy, look.is_ready)]


def _of_kubeadm(node: str) -> Finding:
    remedy = f"`devenv doctor {node}` quotes kubeadm's error"
    return Finding(THE_CLUSTER, f"that kubeadm has failed on {node}", "a machine that runs", remedy, False)


def exit_status(results: Sequence[Finding] | Sequence[Link]) -> int:
    failed = [result for result in results if not result.ok]
    if any(isinstance(result, Finding) and result.subject not in (THE_LAB, THE_CLUSTER) for result in failed):
        return HostError.exit_status
    return DevenvError.exit_status if failed else 0


def document(results: Sequence[Finding] | Sequence[Link], node: str | None) -> Diagnosis:
    ok, entries = all(result.ok for result in results), [asdict(result) for result in results]
    return {"schema": SCHEMA, "ok": ok, "links": entries} if node else {"schema": SCHEMA, "ok": ok, "findings": entries}
