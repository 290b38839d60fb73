"""Why a workload cluster cannot be had. All of it is said before anything changes."""

from collections.abc import Sequence

from devenv.backends.kube import Object, labels_of, name_of
from devenv.components.enrollment.host_status import state_of
from devenv.components.enrollment.placement import LAB_LABEL
from devenv.core import Assembly
from devenv.core.credentials import ssh_keys
from devenv.errors import UsageError
from devenv.model.controllers import ALL
from devenv.model.nodes import Node
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_network import pools
from devenv.workload.machines import Machines
from devenv.workload.watching import require_controllers

KUBEADM_VCPUS, KUBEADM_MEMORY_MIB = 2, 2048
WITHOUT_KUBEADM = ("flatcar", "cirros")


def unfit_for_kubeadm(assembly: Assembly) -> None:
    settings = assembly.settings
    lacks = {lack: None for node in assembly.lab.nodes if assembly.lab.has_vms for lack in _lacks(assembly, node)}
    if lacks:
        raise UsageError(
            f"the VMs are too small for kubeadm: {'; '.join(lacks)}", hint="Set that, and run `devenv up` again."
        )
    if settings.image_os in WITHOUT_KUBEADM and "IMAGE_NAME" not in settings.given:
        raise UsageError(
            f"the image of IMAGE_OS={settings.image_os} has no kubeadm", hint="Use centos, ubuntu or leap."
        )
    if (family := settings.cluster_apiendpoint_ip.version) != settings.pod_cidr[0].version:
        raise UsageError(f"POD_CIDR={settings.pod_cidr[0]} must be IPv{family}, as the address of the cluster's API is")


def _lacks(assembly: Assembly, node: Node) -> list[str]:
    sizes = {
        "target_node_vcpus": (node.hardware.target_node_vcpus, KUBEADM_VCPUS),
        "target_node_memory": (node.memory_mib, KUBEADM_MEMORY_MIB),
    }
    own = assembly.settings.node_overrides.get(node.index, {})
    return [
        f"{f'NODE_{node.index}_' if name in own else ''}{name.upper()} is {has}, and must be at least {needs}"
        for name, (has, needs) in sizes.items()
        if has < needs
    ]


def impossible_counts(assembly: Assembly) -> None:
    settings = assembly.settings
    control_planes = settings.control_plane_machine_count
    if control_planes % 2 == 0:
        raise UsageError(f"CONTROL_PLANE_MACHINE_COUNT is {control_planes}, but etcd needs an odd number of machines")
    if settings.max_surge_value == 0 and control_planes < 3:
        raise UsageError("MAX_SURGE_VALUE=0 needs a CONTROL_PLANE_MACHINE_COUNT of 3 or more")
    machines = control_planes + settings.worker_machine_count
    for pool in pools(assembly.lab):
        if pool.size < machines:
            raise UsageError(
                f"{pool.name} has {pool.size} addresses for {machines} machines",
                hint=f"Widen IPAM_{pool.subject.upper()}_POOL_RANGE_START and _END.",
            )


def lab_cannot_take(assembly: Assembly, objects: Sequence[Object]) -> None:
    require_controllers(assembly, [controller.name for controller in ALL])
    settings, hint = assembly.settings, "Delete it, or use another --lab."
    for found in filter(None, map(assembly.kubernetes.current, objects)):
        if labels_of(found).get(LAB_LABEL) != assembly.context.label:
            raise UsageError(f"devenv did not make {name_of(found)}, and will not change it", hint=hint)
        if (owner := labels_of(found).get(CLUSTER_LABEL)) != settings.cluster_name:
            raise UsageError(f"the lab has the cluster {owner} already", hint="Run `devenv deprovision cluster` first.")
        if found["metadata"].get("deletionTimestamp"):
            raise UsageError(f"{name_of(found)} is being deleted", hint="`devenv deprovision cluster` waits for that.")
    _too_few_hosts(assembly)


def _too_few_hosts(assembly: Assembly) -> None:
    settings, hosts = assembly.settings, assembly.registrar.hosts()
    free = [host for host in hosts.values() if state_of(host) == "available" and not host["spec"].get("consumerRef")]
    usable = len(free) + len(Machines(assembly, settings.cluster_name).hosts())
    if usable < (machines := settings.control_plane_machine_count + settings.worker_machine_count):
        raise UsageError(
            f"the cluster needs {machines} hosts, and the lab has {usable} for it",
            hint="Raise NUM_NODES, deprovision a host, or lower CONTROL_PLANE_MACHINE_COUNT or WORKER_MACHINE_COUNT.",
        )


def key_warnings(assembly: Assembly) -> list[str]:
    if ssh_keys(assembly.settings) or assembly.settings.nodes_platform == "fake":
        return []
    return [f"nobody will be able to log in, since there is no key in {assembly.settings.ssh_pub_key}; see SSH_PUB_KEY"]
