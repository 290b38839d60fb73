"""Reading a BareMetalHost, and making BMO look at it."""

import contextlib
import time
from collections.abc import Iterable

from devenv.backends.ironic_api import IronicApi
from devenv.backends.kube import Kubernetes, Object, annotations, status_of
from devenv.errors import DevenvError

DETACHED = "baremetalhost.metal3.io/detached"
PAUSED = "baremetalhost.metal3.io/paused"
NUDGED = "devenv.metal3.io/nudged"
SECONDS_FOR_A_RETRY = 120


def state_of(host: Object) -> str:
    return str(status_of(host).get("provisioning", {}).get("state", ""))


def shown_state(host: Object) -> str:
    status = status_of(host)
    if status.get("operationalStatus") == "error" and status.get("errorType"):
        return str(status["errorType"])
    return state_of(host) or "new"


def is_free(host: Object) -> bool:
    return state_of(host) == "available" and not host["spec"].get("consumerRef")


def wants_an_image(host: Object) -> bool:
    spec = host["spec"]
    return bool((spec.get("image") or {}).get("url") or (spec.get("customDeploy") or {}).get("method"))


def is_theirs(host: Object) -> bool:
    """The user has told BMO to keep its hands off the host's disks."""
    return bool({DETACHED, PAUSED} & annotations(host).keys() or host["spec"].get("externallyProvisioned"))


def awaits_power(host: Object) -> bool:
    return bool(host["spec"].get("online", False) != status_of(host).get("poweredOn"))


def ironic_name(namespace: str, host: str) -> str:
    """What BMO calls a host's node."""
    return f"{namespace}~{host}"


def ironic_name_of(host: Object) -> str:
    return ironic_name(host["metadata"]["namespace"], host["metadata"]["name"])


def nudge(kubernetes: Kubernetes, item: Object) -> None:
    """Any new annotation makes an object's controller look at it now, and not after minutes of back-off."""
    with contextlib.suppress(DevenvError):  # It looks by itself sooner or later.
        kubernetes.patch(item, {"metadata": {"annotations": {NUDGED: f"{time.time():.3f}"}}})


def try_again(kubernetes: Kubernetes, ironic: IronicApi, host: Object) -> None:
    """BMO would spend its next attempt on ending the maintenance of a failed cleaning, and report the old error."""
    node = ironic.nodes_in_reach().get(ironic_name_of(host)) if _error_of(host) else None
    if node and node["maintenance"] and node["provision_state"] == "clean failed":
        ironic.end_maintenance(node["uuid"])
    nudge(kubernetes, host)


class ErrorWatch:
    """Tells the errors of this run from those that the hosts had `before` it."""

    def __init__(self, before: Iterable[Object]) -> None:
        self._old = {host["metadata"]["uid"]: error for host in before if (error := _error_of(host))}
        self._had_one, self._began = set(self._old), time.monotonic()

    def had_one(self, host: Object) -> bool:
        return host["metadata"]["uid"] in self._had_one

    def has_failed(self, host: Object) -> bool:
        """An old error counts too if it comes back, or if BMO makes no new attempt."""
        uid, error = host["metadata"]["uid"], _error_of(host)
        if self._old.get(uid) == error and time.monotonic() - self._began < SECONDS_FOR_A_RETRY:
            return False
        self._old.pop(uid, None)
        return bool(error)


def _error_of(host: Object) -> tuple[object, ...]:
    status = status_of(host)
    return (status["errorMessage"], status.get("errorCount")) if status.get("errorMessage") else ()
