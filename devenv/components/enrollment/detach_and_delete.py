"""Removing a BareMetalHost without a word to its BMC, which may be gone."""

import contextlib
from functools import partial

from devenv.backends.ironic_api import IronicApi, IronicError
from devenv.backends.kube import Kubernetes, KubernetesError, Object, reference, status_of
from devenv.components.enrollment.host_status import ironic_name, state_of
from devenv.engine import wait_for
from devenv.model import hosts

DETACHED = "baremetalhost.metal3.io/detached"
PAUSED = "baremetalhost.metal3.io/paused"
DETACHABLE = {"available", "ready", "provisioned", "externally provisioned"}
SECONDS_TO_LET_GO = 120


def detach_and_delete(kubernetes: Kubernetes, ironic: IronicApi, host: Object) -> None:
    """BMO lets go of a host at rest. With any other, it would first try to finish what it has begun."""
    if state_of(host) not in DETACHABLE:
        abandon(kubernetes, ironic, host)
        return
    kubernetes.patch(host, {"metadata": {"annotations": {DETACHED: "", PAUSED: None}}})
    wait_for(
        f"BMO to detach {host['metadata']['name']}",
        lambda: status_of(kubernetes.current(host) or {}).get("operationalStatus") == "detached",
        timeout=SECONDS_TO_LET_GO,
    )
    _delete_with_its_parts(kubernetes, host)


def abandon(kubernetes: Kubernetes, ironic: IronicApi, host: Object) -> None:
    """Do BMO's part too, so that it need not run."""
    kubernetes.patch(host, {"metadata": {"annotations": {PAUSED: ""}}})
    name = ironic_name(host["metadata"]["namespace"], host["metadata"]["name"])
    # Ironic's node goes first: while the host exists, a second attempt still finds its way here.
    try:
        ironic.delete_node(name)
    except IronicError as error:
        if error.status != 404:
            raise
    _delete_with_its_parts(kubernetes, host)


def _delete_with_its_parts(kubernetes: Kubernetes, host: Object) -> None:
    """A host of the same name may follow at once, and must not find its predecessor's Secret or hardware data."""
    metadata = host["metadata"]
    secret = reference("v1", "Secret", hosts.secret_name(metadata["name"]), metadata["namespace"])
    hardware: Object = host | {"kind": "HardwareData"}
    for item in host, hardware, secret:
        wait_for(f"{item['kind']} {item['metadata']['name']} to go", partial(_is_gone, kubernetes, item), timeout=60)


def _is_gone(kubernetes: Kubernetes, item: Object) -> bool:
    with contextlib.suppress(KubernetesError):  # It went meanwhile, or the next attempt will say so.
        kubernetes.patch(item, {"metadata": {"finalizers": None}})
    kubernetes.delete(item)
    return kubernetes.current(item) is None
