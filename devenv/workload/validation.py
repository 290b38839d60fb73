"""Why a workload cluster cannot be had. All of it is said before anything changes."""

from collections import Counter
from collections.abc import Callable, Sequence

from devenv.backends.kube import NotServedError, Object, is_leaving, is_true, labels_of, name_of
from devenv.components.enrollment.host_status import is_free, state_of
from devenv.components.enrollment.placement import LAB_LABEL, hosts_in
from devenv.core import Assembly
from devenv.core.credentials import ssh_keys
from devenv.errors import UsageError
from devenv.model.cluster_names import ClusterName
from devenv.model.controllers import ALL
from devenv.model.nodes import Node
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_network import Pool, pools
from devenv.workload.machines import Machines
from devenv.workload.request import Wish
from devenv.workload.rollout import CONTROL_PLANE_LABEL, urls_in
from devenv.workload.template import machine_count, machine_groups, of_kind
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


def impossible_counts(assembly: Assembly, ours: Sequence[Pool], *, is_shared: bool) -> None:
    """For devenv's own template. With `is_shared`, the pools are a share of the lab's ranges."""
    settings = assembly.settings
    control_planes = settings.control_plane_machine_count
    if control_planes % 2 == 0:
        message = f"CONTROL_PLANE_MACHINE_COUNT is {control_planes}, but etcd needs an odd number of machines"
        raise UsageError(message, hint="Change that setting, or --control-planes.")
    if settings.max_surge_value == 0 and control_planes < 3:
        raise UsageError("MAX_SURGE_VALUE=0 needs a CONTROL_PLANE_MACHINE_COUNT of 3 or more")
    machines = control_planes + settings.worker_machine_count
    for pool, whole in zip(ours, pools(assembly.lab), strict=True):
        hint = f"Widen IPAM_{pool.subject.upper()}_POOL_RANGE_START and _END."
        if pool.size < machines:
            raise UsageError(
                f"{pool.name} has {pool.size} addresses for {machines} machines", hint="" if pool.owner else hint
            )
        if is_shared and pool.owner and int(pool.start) - int(whole.start) < len(assembly.lab.nodes):
            raise UsageError(f"{whole.name} has no addresses left for another cluster", hint=hint)


def lab_cannot_take(assembly: Assembly, wish: Wish, render: Callable[[], Sequence[Object]]) -> None:
    require_controllers(assembly, [controller.name for controller in ALL])
    try:
        objects = render()
        found = [assembly.kubernetes.current(item) for item in objects]
    except NotServedError as error:
        raise UsageError(error.message, hint="Check the template's apiVersion and kind.") from error
    for wanted, item in zip(objects, found, strict=True):
        if item:
            _not_for_it(assembly, wish, wanted, item)
    _too_few_hosts(assembly, wish, objects)


def _not_for_it(assembly: Assembly, wish: Wish, wanted: Object, found: Object) -> None:
    settings, name = assembly.settings, name_of(found)
    if labels_of(found).get(LAB_LABEL) != assembly.context.label:
        raise UsageError(f"devenv did not make {name}, and will not change it", hint="Delete it, or use another name.")
    if is_leaving(found):
        hint = f"`{wish.cluster.command('deprovision', settings)}` waits for that."
        raise UsageError(f"{name} is being deleted", hint=hint)
    # Clusters can share a ClusterClass and its templates, but nothing that names one cluster.
    owner = found.get("spec", {}).get("clusterName") or labels_of(found).get(CLUSTER_LABEL)
    if owner not in (None, wish.cluster.name) and owner != wanted.get("spec", {}).get("clusterName"):
        removal = ClusterName(wish.cluster.namespace, owner).command("deprovision", settings)
        raise UsageError(f"{name} belongs to the cluster {owner}", hint=f"Use another name, or run `{removal}` first.")


def _too_few_hosts(assembly: Assembly, wish: Wish, objects: Sequence[Object]) -> None:
    cluster, needed = wish.cluster, machine_count(objects)
    hosts, machines = hosts_in(assembly.kubernetes, cluster.namespace), Machines(assembly, cluster)
    taken = Counter(labels_of(host).get(CLUSTER_LABEL) for host in hosts if host["spec"].get("consumerRef"))
    # Another cluster's workers take their hosts only once its control plane runs.
    promised = sum(
        max(0, record.get("machines", 0) - taken[other.name])
        for other, record in wish.clusters.others(cluster).items()
        if other.namespace == cluster.namespace and _is_being_made(wish.clusters.live.get(other))
    )
    own = machines.hosts()
    usable = max(0, sum(map(is_free, hosts)) - promised) + len(own) + len(of_kind(objects, "BareMetalHost"))
    more = (
        "Raise NUM_NODES"
        if cluster.namespace == assembly.settings.namespace
        else f"Set NODE_<N>_NAMESPACE={cluster.namespace}"
    )
    if usable < needed:
        raise UsageError(
            f"the cluster needs {needed} hosts, and the lab has {usable} for it in the namespace {cluster.namespace}",
            hint=f"{more} and run `devenv up`, deprovision a host, or lower --control-planes or --workers.",
        )
    found = machines.items("Machine")
    # A host that is being cleaned will be free soon, and a rollout that is under way has more Machines than it wants.
    has_room = len(found) > needed or any(state_of(host) == "deprovisioning" for host in hosts) or usable > needed
    surges = assembly.settings.max_surge_value or any(group.get("replicas") for group in machine_groups(objects)[1])
    if not has_room and surges and _is_an_upgrade(objects, found, own):
        raise UsageError(
            f"a rolling upgrade needs a free host in the namespace {cluster.namespace}, and there is none",
            hint=f"{more} and run `devenv up`, or deprovision a host.",
        )


def _is_being_made(cluster: Object | None) -> bool:
    return bool(cluster and not is_leaving(cluster) and not is_true(cluster, "Available"))


def _is_an_upgrade(objects: Sequence[Object], machines: Sequence[Object], hosts: Sequence[Object]) -> bool:
    topology = of_kind(objects, "Cluster")[0]["spec"].get("topology")
    planes, urls = [topology] if topology else machine_groups(objects)[0], urls_in(objects)
    wanted = {plane.get("version") for plane in planes}
    has = {machine["spec"].get("version") for machine in machines if CONTROL_PLANE_LABEL in labels_of(machine)}
    images = {host["spec"]["image"]["url"] for host in hosts if host["spec"].get("image")}
    return bool((wanted and has - wanted) or (urls and images - urls))


def key_warnings(assembly: Assembly) -> list[str]:
    if ssh_keys(assembly.settings) or assembly.settings.nodes_platform == "fake":
        return []
    return [f"nobody will be able to log in, since there is no key in {assembly.settings.ssh_pub_key}; see SSH_PUB_KEY"]
