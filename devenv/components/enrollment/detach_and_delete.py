"""Taking a BareMetalHost away from BMO without a word to its BMC, which may be gone."""

import contextlib
import time
from collections.abc import Callable
from functools import partial

from devenv.backends.ironic_api import IronicApi, IronicError
from devenv.backends.kube import (
    Kubernetes,
    KubernetesError,
    Object,
    annotations,
    is_leaving,
    name_of,
    reference,
    status_of,
)
from devenv.components.enrollment.host_status import DETACHED, PAUSED, ErrorWatch, ironic_name_of, nudge, state_of
from devenv.components.enrollment.states import row_of
from devenv.engine import wait_for
from devenv.model import hosts

DETACHABLE = {"available", "ready", "provisioned", "externally provisioned"}
SECONDS_TO_LET_GO = 120
SECONDS_TO_WIPE = 3000
SECONDS_OF_IDLENESS = 30


def detach_and_delete(kubernetes: Kubernetes, ironic: IronicApi, host: Object) -> None:
    """BMO lets go of a host at rest. With any other, it would first try to finish what it has begun."""
    if state_of(host) not in DETACHABLE or status_of(host).get("errorType") or is_leaving(host):
        abandon(kubernetes, ironic, host)
        return
    _detach(kubernetes, host)
    delete_with_its_parts(kubernetes, host)


def readdress(kubernetes: Kubernetes, host: Object, address: str) -> None:
    """BMO accepts another BMC only for a detached host, and adopts the host's system afterwards."""
    _detach(kubernetes, host)
    kubernetes.patch(host, {"metadata": {"annotations": {DETACHED: None}}, "spec": {"bmc": {"address": address}}})


def _detach(kubernetes: Kubernetes, host: Object) -> None:
    kubernetes.patch(host, {"metadata": {"annotations": {DETACHED: "", PAUSED: None}}})
    wait_for(
        f"BMO to detach {host['metadata']['name']}",
        lambda: status_of(kubernetes.current(host) or {}).get("operationalStatus") == "detached",
        timeout=SECONDS_TO_LET_GO,
    )


def abandon(kubernetes: Kubernetes, ironic: IronicApi, host: Object) -> None:
    """Do BMO's part too, so that it need not run."""
    kubernetes.patch(host, {"metadata": {"annotations": {PAUSED: ""}}})
    # Ironic's node goes first: while the host exists, a second attempt still finds its way here.
    forget_node(ironic, host)
    delete_with_its_parts(kubernetes, host)


def forget_node(ironic: IronicApi, host: Object) -> None:
    """If the host stays, BMO registers the node again, and begins its work on that host anew."""
    try:
        ironic.delete_node(ironic_name_of(host))
    except IronicError as error:
        if error.status != 404:
            raise


def see_off(kubernetes: Kubernetes, ironic: IronicApi, host: Object, stalled: Callable[[], object]) -> None:
    """For a host that the user has deleted. BMO may wipe it and switch it off, unless BMO fails or does nothing."""
    errors, idle_since, seen = ErrorWatch([host]), time.monotonic(), None

    def is_over() -> bool:
        nonlocal idle_since, seen
        if (now := kubernetes.current(host)) is None or errors.has_failed(now) or PAUSED in annotations(now):
            return True
        node = ironic.nodes_in_reach().get(ironic_name_of(host))
        is_working = node and node["target_provision_state"] and not row_of(node).has_failed
        if is_working or seen != (state_of(now), node):
            idle_since, seen = time.monotonic(), (state_of(now), node)
            if not is_working:
                nudge(kubernetes, now)
        return time.monotonic() - idle_since > SECONDS_OF_IDLENESS or bool(is_working and stalled())

    wait_for(f"the deletion of {name_of(host)} to end", is_over, timeout=SECONDS_TO_WIPE, interval=1)
    with contextlib.suppress(KubernetesError):  # It has gone by itself.
        abandon(kubernetes, ironic, host)
    delete_with_its_parts(kubernetes, host)


def delete_with_its_parts(kubernetes: Kubernetes, host: Object) -> None:
    """A host of the same name may follow at once, and must not find its predecessor's Secret or hardware data."""
    metadata = host["metadata"]
    secret = reference("v1", "Secret", hosts.secret_name(metadata["name"]), metadata["namespace"])
    hardware: Object = host | {"kind": "HardwareData"}
    for item in host, hardware, secret:
        wait_for(f"{item['kind']} {item['metadata']['name']} to go", partial(_is_gone, kubernetes, item), timeout=60)


def let_go(kubernetes: Kubernetes, item: Object) -> None:
    with contextlib.suppress(KubernetesError):  # It went meanwhile, or the wait for it will say so.
        kubernetes.patch(item, {"metadata": {"finalizers": None}})


def _is_gone(kubernetes: Kubernetes, item: Object) -> bool:
    let_go(kubernetes, item)
    kubernetes.delete(item)
    return kubernetes.current(item) is None
