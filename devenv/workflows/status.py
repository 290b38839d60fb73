"""`status`: what a lab is doing now."""

from functools import partial

from devenv.core import Assembly, Part, facts
from devenv.documents import BOOTSTRAP, SCHEMA, ManagementStatus, Status
from devenv.engine import Question
from devenv.workflows import load
from devenv.workflows.health import SECONDS_FOR_A_REPORT
from devenv.workflows.readiness import Readiness
from devenv.workflows.target import Target


def status(target: Target) -> Status:
    return document(load.existing(target))


def document(assembly: Assembly, seconds: float = SECONDS_FOR_A_REPORT, *, verified: bool = False) -> Status:
    """What does not answer within `seconds` is named among the problems."""
    lab = assembly.lab
    result = Status(
        schema=SCHEMA,
        lab=lab.name,
        cluster=lab.settings.bootstrap_cluster,
        ready=False,
        problems=[],
        warnings=[],
        endpoints={},
        services=[],
        controllers=[],
        nodes=[],
    )
    if not facts.is_up(assembly.ledger):
        return result

    result["management"] = _management(assembly)
    look = Readiness(assembly, seconds, verified=verified)
    warnings = [Question(partial(_warnings_of, part), seconds) for part in assembly.parts]
    power, controllers = Question(assembly.platform.power, seconds), Question(assembly.registrar.controllers, seconds)

    conditions, unknown = look.conditions.answer_or({}), look.conditions.failure()
    result["warnings"] = [warning for question in warnings for warning in question.answer_or([])]
    result["warnings"] += [
        f"{one.name} is {one.claim}, and so is left as it is" for one in conditions.values() if one.claim
    ]
    result["warnings"] += [f"the nodes' states are unknown: {unknown.message}"] if unknown else []
    result["warnings"] += [f'the check "{name}" did not end in time: run `devenv verify`' for name in look.unfinished]
    result["endpoints"], result["controllers"] = assembly.provider.endpoints(), controllers.answer_or([])
    result["services"] = [{"name": one.name, "running": one.running, "pid": one.pid} for one in look.health.statuses]
    for node in lab.nodes:
        state = conditions[node.name].state if node.name in conditions else "unknown" if unknown else "unregistered"
        now = power.answer_or({}).get(node.name, "unknown")
        result["nodes"].append(
            {"name": node.name, "bmc": node.bmc.address, "mac": node.mac, "power": now, "state": state}
        )
    result["ready"], result["problems"] = look.is_ready, look.problems
    return result


def _management(assembly: Assembly) -> ManagementStatus:
    place, path = assembly.context.pivot.get("target", BOOTSTRAP), assembly.kubernetes.kubeconfig
    result = ManagementStatus(place=place, kubeconfig=str(path))
    if unfinished := assembly.ledger.get(facts.PIVOTING):
        result["moving_to"] = unfinished["destination"].get("target", BOOTSTRAP)
    return result


def _warnings_of(part: Part) -> list[str]:
    return list(part.warnings())
