"""Every provision state of Ironic, and every state and error type of BMO, with its stage.

`Stage` says what `up`, `provision`, `deprovision` and `doctor` do in each stage.
"""

from typing import NamedTuple

from devenv.backends.ironic_api import IronicNode
from devenv.backends.kube import Object, annotations, is_leaving, status_of
from devenv.components.enrollment.host_status import DETACHED, PAUSED, shown_state, state_of, wants_an_image
from devenv.core.conditions import Condition, Stage


class Row(NamedTuple):
    """`up` and `deprovision` are the verbs that those commands send to Ironic. Without a verb, they wait."""

    stage: Stage
    up: str = ""
    deprovision: str = ""
    has_failed: bool = False
    awaits_agent: bool = False


IRONIC = {
    "enroll": Row(Stage.ENROLLING, "manage"),
    "verifying": Row(Stage.ENROLLING),
    "manageable": Row(Stage.ENROLLING, "provide", "provide"),  # `up` has the node inspected first.
    "inspecting": Row(Stage.ENROLLING),
    "inspect wait": Row(Stage.ENROLLING, awaits_agent=True),
    "inspect failed": Row(Stage.ENROLLING, "manage", has_failed=True),
    "cleaning": Row(Stage.WIPING),
    "clean wait": Row(Stage.WIPING, awaits_agent=True),
    "clean hold": Row(Stage.HELD, "", "abort"),
    "clean failed": Row(Stage.WIPING, "manage", "manage", has_failed=True),
    "available": Row(Stage.FREE),
    "deploying": Row(Stage.DEPLOYING),
    "wait call-back": Row(Stage.DEPLOYING, "", "deleted", awaits_agent=True),
    "deploy hold": Row(Stage.HELD, "", "abort"),
    "deploy failed": Row(Stage.BROKEN, "", "deleted", has_failed=True),
    "active": Row(Stage.DEPLOYED, "", "deleted"),
    "deleting": Row(Stage.WIPING),
    "error": Row(Stage.BROKEN, "", "deleted", has_failed=True),
    "adopting": Row(Stage.TENDED),
    "adopt failed": Row(Stage.TENDED, "adopt", "manage", has_failed=True),
    "rescuing": Row(Stage.TENDED),
    "rescue wait": Row(Stage.TENDED, "", "deleted", awaits_agent=True),
    "rescue": Row(Stage.HELD, "", "deleted"),
    "rescue failed": Row(Stage.TENDED, "unrescue", "deleted", has_failed=True),
    "unrescuing": Row(Stage.TENDED),
    "unrescue failed": Row(Stage.TENDED, "unrescue", "deleted", has_failed=True),
    "servicing": Row(Stage.TENDED),
    "service wait": Row(Stage.TENDED, "", "deleted", awaits_agent=True),
    "service hold": Row(Stage.HELD, "", "abort"),
    "service failed": Row(Stage.TENDED, "abort", "deleted", has_failed=True),
}

BMO = {
    "": Stage.ENROLLING,
    "unmanaged": Stage.ENROLLING,
    "registering": Stage.ENROLLING,
    "match profile": Stage.ENROLLING,
    "inspecting": Stage.ENROLLING,
    "preparing": Stage.WIPING,
    "available": Stage.FREE,
    "ready": Stage.FREE,
    "provisioning": Stage.DEPLOYING,
    "provisioned": Stage.DEPLOYED,
    "externally provisioned": Stage.THEIRS,
    "deprovisioning": Stage.WIPING,
    "powering off before delete": Stage.LEAVING,
    "deleting": Stage.LEAVING,
}

# The stage of a host that has this error, and has an image or is to have one. Any other host is enrolled anew.
BMO_ERRORS = {
    "registration error": Stage.UNREACHABLE,
    "provisioned registration error": Stage.UNREACHABLE,
    "power management error": Stage.UNREACHABLE,
    "detach error": Stage.UNREACHABLE,
    "inspection error": Stage.BROKEN,
    "preparation error": Stage.BROKEN,
    "provisioning error": Stage.BROKEN,
    "servicing error": Stage.BROKEN,
}

# A state from a newer release may hold a system, and may end by itself.
UNKNOWN = Stage.TENDED


def row_of(node: IronicNode) -> Row:
    return IRONIC.get(node["provision_state"], Row(UNKNOWN))


def of_ironic_node(name: str, node: IronicNode) -> Condition:
    row, instance = row_of(node), node["instance_uuid"]
    error = (node["last_error"] or "") if row.stage not in (Stage.FREE, Stage.DEPLOYED) else ""
    return Condition(name, node["provision_state"], row.stage, error, f"instance {instance}" if instance else "")


def of_host(name: str, host: Object, *, moved: bool = False) -> Condition:
    metadata, status, consumer = host["metadata"], status_of(host), host["spec"].get("consumerRef")
    marks = {
        "detached": DETACHED in annotations(host),
        "paused": PAUSED in annotations(host),
        f"moved to {metadata['namespace']}/{metadata['name']}": moved,
    }
    claim = " and ".join(mark for mark, holds in marks.items() if holds)
    stage = Stage.LEAVING if is_leaving(host) else Stage.THEIRS if claim else _stage_of(host)
    user = f"{consumer.get('kind')} {consumer.get('name')}" if consumer else ""
    return Condition(name, shown_state(host), stage, status.get("errorMessage", ""), user, claim, moved)


def _stage_of(host: Object) -> Stage:
    """BMO's status lags behind the spec, and follows it soon."""
    stage = Stage.THEIRS if host["spec"].get("externallyProvisioned") else BMO.get(state_of(host), UNKNOWN)
    if stage in (Stage.THEIRS, Stage.LEAVING):
        return stage
    if wants_an_image(host) and stage is not Stage.DEPLOYED and (host["spec"].get("online") or stage is not Stage.FREE):
        stage = stage if stage is UNKNOWN else Stage.DEPLOYING
    elif not wants_an_image(host) and stage in (Stage.DEPLOYING, Stage.DEPLOYED):
        stage = Stage.WIPING
    if status_of(host).get("operationalStatus") == "servicing":
        return Stage.TENDED
    if error := status_of(host).get("errorType"):
        return BMO_ERRORS.get(error, UNKNOWN) if stage.in_use else Stage.ENROLLING if stage is Stage.FREE else stage
    return stage
