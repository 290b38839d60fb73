"""Longer timeouts for a cluster of emulated machines, whose control plane can take seven minutes to be healthy."""

from devenv.model.hosts import Manifest
from devenv.model.workload_dialects import OLD, Dialect

SECONDS = 1200
LEASES = {
    "leader-elect-lease-duration": "180s",
    "leader-elect-renew-deadline": "150s",
    "leader-elect-retry-period": "15s",
}
WAITS = "controlPlaneComponentHealthCheck", "kubeletHealthCheck", "tlsBootstrap", "discovery"
CALLS = "kubernetesAPICall", "etcdAPICall"


def of_the_cluster(dialect: Dialect) -> Manifest:
    """kubeadm's ClusterConfiguration."""
    manager = LEASES | {"node-monitor-grace-period": "300s"}
    return {
        "controllerManager": {"extraArgs": dialect.arguments(manager)},
        "scheduler": {"extraArgs": dialect.arguments(LEASES)},
    } | ({"apiServer": {"timeoutForControlPlane": f"{SECONDS}s"}} if dialect.capi == OLD else {})


def of_a_machine(dialect: Dialect, *, joins: bool) -> Manifest:
    """For kubeadm's InitConfiguration or JoinConfiguration."""
    if dialect.capi == OLD:
        return {"discovery": {"timeout": f"{SECONDS}s"}} if joins else {}
    seconds = dict.fromkeys(WAITS, SECONDS) | dict.fromkeys(CALLS, SECONDS // 4)
    return {"timeouts": {f"{name}Seconds": value for name, value in seconds.items()}}
