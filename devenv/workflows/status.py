"""`status`: what a lab is doing now."""

from collections.abc import Iterator
from functools import partial

from devenv.components.enrollment.placement import Placement
from devenv.core import Assembly, Part, facts
from devenv.core.conditions import Condition
from devenv.documents import BOOTSTRAP, SCHEMA, ManagementStatus, NodeStatus, Status
from devenv.engine import Question, scope
from devenv.model.controllers import CAPI
from devenv.workflows import cluster_status, load
from devenv.workflows.health import SECONDS_FOR_A_REPORT
from devenv.workflows.readiness import Readiness
from devenv.workflows.target import Target

SECONDS_BETWEEN_LOOKS = 2


def status(target: Target) -> Status:
    return document(load.existing(target))


def changes(target: Target) -> Iterator[Status]:
    """The status now, and then whenever it differs. Notices about the settings are given once."""
    shown = status(target)
    yield shown
    while True:
        scope.checkpoint(SECONDS_BETWEEN_LOOKS)
        if (now := document(load.stored(target) or load.existing(target))) != shown:
            yield (shown := now)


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
        clusters=[],
    )
    if not facts.is_up(assembly.ledger):
        return result

    result["management"] = _management(assembly)
    look = Readiness(assembly, seconds, verified=verified)
    warnings = [Question(partial(_warnings_of, part), seconds) for part in assembly.parts]
    power, controllers = Question(assembly.platform.power, seconds), Question(assembly.registrar.controllers, seconds)
    has_capi = CAPI in lab.controllers and assembly.registrar.hosts_hold_the_state
    clusters = Question(partial(cluster_status.fetch, assembly.kubernetes), seconds) if has_capi else None

    conditions, unknown = look.conditions.answer_or({}), look.conditions.failure()
    result["warnings"] = [warning for question in warnings for warning in question.answer_or([])]
    result["warnings"] += [
        f"{one.name} is {one.claim}, and so is left as it is" for one in conditions.values() if one.claim
    ]
    result["warnings"] += [f"the nodes' states are unknown: {unknown.message}"] if unknown else []
    result["warnings"] += [f'the check "{name}" did not end in time: run `devenv verify`' for name in look.unfinished]
    result["endpoints"], result["controllers"] = assembly.provider.endpoints(), controllers.answer_or([])
    result["services"] = [{"name": one.name, "running": one.running, "pid": one.pid} for one in look.health.statuses]
    moved = Question(partial(_namespaces_of_moved, assembly, conditions), seconds).answer_or({})
    for node in lab.nodes:
        host = conditions.get(node.name)
        result["nodes"].append(
            NodeStatus(
                name=node.name,
                bmc=node.bmc.address,
                mac=node.mac,
                power=power.answer_or({}).get(node.name, "unknown"),
                state=host.state if host else "unknown" if unknown else "unregistered",
                namespace=moved.get(node.name, node.namespace) if host else None,
                consumer=(host and host.consumer) or None,
                error=(host and host.error) or None,
            )
        )
    if clusters and (error := clusters.failure()):
        result["warnings"] += [] if unknown else [f"the clusters are unknown: {error.message}"]
    elif clusters:
        result["clusters"] = cluster_status.describe(*clusters.answer(), result["nodes"])
    result["ready"], result["problems"] = look.is_ready, look.problems
    return result


def _namespaces_of_moved(assembly: Assembly, conditions: dict[str, Condition]) -> dict[str, str]:
    if not any(one.is_moved for one in conditions.values()):
        return {}
    return {name: host["metadata"]["namespace"] for name, host in Placement.of(assembly.registrar).hosts.items()}


def _management(assembly: Assembly) -> ManagementStatus:
    place, path = assembly.context.pivot.get("target", BOOTSTRAP), assembly.kubernetes.kubeconfig
    result = ManagementStatus(place=place, kubeconfig=str(path))
    if unfinished := assembly.ledger.get(facts.PIVOTING):
        result["moving_to"] = unfinished["destination"].get("target", BOOTSTRAP)
    return result


def _warnings_of(part: Part) -> list[str]:
    return list(part.warnings())
