"""What `clusterctl move` demands of the clusters that it moves."""

from collections.abc import Iterator

from devenv.backends.kube import Kubernetes, Object, is_leaving, is_true, name_of, status_of
from devenv.engine import NotYetError
from devenv.workload.own_clusters import CAPI
from devenv.workload.pivot.transfer import is_paused


def unsettled(kubernetes: Kubernetes) -> Iterator[str]:
    for cluster in kubernetes.items(CAPI, "Cluster"):
        if is_leaving(cluster) or is_paused(cluster):
            yield f"{name_of(cluster)} is {'being deleted' if is_leaving(cluster) else 'paused'}"
        elif not _is_initialized(cluster):
            yield f"{name_of(cluster)} has no control plane yet"
    yield from (f"{name_of(item)} is paused" for item in kubernetes.items(CAPI, "ClusterClass") if is_paused(item))
    for machine in kubernetes.items(CAPI, "Machine"):
        if is_leaving(machine) or not status_of(machine).get("nodeRef"):
            yield f"{name_of(machine)} {'is being deleted' if is_leaving(machine) else 'has no Node yet'}"


def have_settled(kubernetes: Kubernetes, *, running: bool) -> bool:
    """Their status does not move with them, and the controllers must work it out anew."""
    for reason in unsettled(kubernetes):
        raise NotYetError(reason)
    for machine in kubernetes.items(CAPI, "Machine") if running else ():
        if status_of(machine).get("phase") != "Running":
            raise NotYetError(f"{name_of(machine)} is {status_of(machine).get('phase')}")
    return True


def _is_initialized(cluster: Object) -> bool:
    done = status_of(cluster).get("initialization", {})
    has_control_plane = done.get("controlPlaneInitialized") or "controlPlaneRef" not in cluster["spec"]
    return bool(
        done.get("infrastructureProvisioned") and has_control_plane and is_true(cluster, "ControlPlaneInitialized")
    )
