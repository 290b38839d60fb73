from ipaddress import ip_network
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from devenv.config import cluster_networks, trains
from devenv.config.areas.controllers import capi_of
from devenv.config.areas.images import BUILT_KUBERNETES
from devenv.config.declaring import TRAINS, Area, computed, derived, setting
from devenv.config.features import FAKE, IPV4, IPV6, WORKLOAD, Draft
from devenv.config.ip_values import AddressV4, AddressV6, AnyAddress, DualStack
from devenv.config.values import Allowed, Count, Label, Network, Port, Seconds, Text, Version, Word, url_host

POOL_START, POOL_END = 100, 200
# For each pool: its name in the manual, the fields of its subnet and of the last DHCP address, and its feature.
POOLS = {
    "provisioning": ("provisioning", "bare_metal_provisioner_network", "cluster_dhcp_range_end", None),
    "externalv4": ("external IPv4", "external_subnet_v4", "external_dhcp_v4_end", IPV4),
    "externalv6": ("external IPv6", "external_subnet_v6", "external_dhcp_v6_end", IPV6),
}
# For fake labs that outgrow their subnets. These ranges are set aside for benchmarks, so no real machine is in them.
LARGE_POOLS: dict[tuple[str, int], Network] = {
    ("provisioning", 4): ip_network("198.19.0.0/17"),
    ("provisioning", 6): ip_network("2001:2:0:1::/64"),
    ("externalv4", 4): ip_network("198.19.128.0/17"),
    ("externalv6", 6): ip_network("2001:2:0:2::/64"),
}
START_IN_WORDS = "address 100, or the first after the DHCP range; a separate range with over 100 fake nodes"


def _large_pool(s: Draft, pool: str, subnet: Network) -> Network | None:
    is_chosen = any(f"IPAM_{pool.upper()}_POOL_RANGE_{end}" in s.given for end in ("START", "END"))
    is_large = FAKE.in_use(s) and s.num_nodes > POOL_END - POOL_START
    return LARGE_POOLS[pool, subnet.version] if is_large and not is_chosen else None


def _pool_start(pool: str) -> Any:
    title, subnet_field, last_lease_field, feature = POOLS[pool]

    def start(s: Draft) -> Any:
        subnet, last_lease = getattr(s, subnet_field), getattr(s, last_lease_field)
        if large := _large_pool(s, pool, subnet):
            return large[1]
        usual, end = subnet[POOL_START], getattr(s, f"ipam_{pool}_pool_range_end")
        return last_lease + 1 if int(usual) <= int(last_lease) < int(end) else usual  # After a longer DHCP range.

    return derived(START_IN_WORDS, start, f"First address in the Machines' {title} pool", feature)


def _pool_end(pool: str) -> Any:
    title, subnet_field, _, feature = POOLS[pool]

    def end(s: Draft) -> Any:
        subnet = getattr(s, subnet_field)
        return large[s.num_nodes] if (large := _large_pool(s, pool, subnet)) else subnet[POOL_END]

    return derived(f"address {POOL_END}", end, f"Last address in the Machines' {title} pool", feature)


def _usual_network(name: str) -> str:
    return f"{' and '.join(cluster_networks.USUAL[name].values())}, by IP_STACK; another if the lab uses that range"


def _usual_plugin(s: Draft) -> Any:
    return "devenv" if s.image_os == "debian" and not {"DEVENV_CNI_SOURCE", "CALICO_VERSION"} & s.given else "calico"


class WorkloadSettings(Area):
    """Workload cluster"""

    cluster_name: Label = setting("test1", "Name of the workload cluster", WORKLOAD)
    kubernetes_version: Version = derived(
        f"{TRAINS}, or {BUILT_KUBERNETES} with IMAGE_OS=debian",
        lambda s: BUILT_KUBERNETES if s.image_os == "debian" else trains.usual_kubernetes(s.pins, capi_of(s)),
        "Version of Kubernetes, which also picks the node image",
    )
    control_plane_machine_count: Count = setting(1, "Number of control plane Machines", WORKLOAD)
    worker_machine_count: Count = setting(1, "Number of worker Machines", WORKLOAD)
    max_surge_value: Annotated[int, Ge(0), Le(1), Allowed("0 or 1")] = setting(
        1, "Number of extra control plane Machines during a rollout", WORKLOAD
    )
    node_drain_timeout: Seconds = setting(0, "How long draining a node may take; 0 for no limit", WORKLOAD)
    image_username: Word = setting("metal3", "User account on provisioned nodes", WORKLOAD)
    image_format: Literal["raw", "qcow2", "vdi", "vmdk", "live-iso"] = setting("raw", "Node image's format", WORKLOAD)
    image_checksum_type: Literal["sha256", "sha512", "md5"] = setting("sha256", "Image checksum's algorithm", WORKLOAD)
    cni_provider: Literal["calico", "cilium", "devenv", "none"] = derived(
        "calico, or with IMAGE_OS=debian the plugin in that image, which is named devenv",
        _usual_plugin,
        "Network plugin",
        WORKLOAD,
    )
    calico_version: Version = setting("v3.31.0", "Version of Calico", WORKLOAD)
    cilium_version: Version = setting("v1.18.0", "Version of Cilium", WORKLOAD)
    devenv_cni_source: Text | None = setting(
        None, "File or URL of a network plugin's manifest, or of Cilium's chart", WORKLOAD, unset="the published one"
    )
    pod_cidr: DualStack = derived(
        _usual_network("POD_CIDR"), cluster_networks.default_pods, "Network of the cluster's pods", WORKLOAD
    )
    service_cidr: DualStack = derived(
        _usual_network("SERVICE_CIDR"), cluster_networks.default_services, "Network of the cluster's services", WORKLOAD
    )

    cluster_apiendpoint_ip: AnyAddress = derived(
        "address 249 of the external network",
        lambda s: (s.external_subnet_v4 or s.external_subnet_v6)[249],
        "Address of the cluster's API",
        WORKLOAD,
    )
    cluster_apiendpoint_port: Port = setting(6443, "Port of the cluster's API", WORKLOAD)
    cluster_apiendpoint_host: str = computed(
        "CLUSTER_APIENDPOINT_IP as in a URL", lambda s: url_host(s.cluster_apiendpoint_ip)
    )

    ipam_provisioning_pool_range_start: AnyAddress = _pool_start("provisioning")
    ipam_provisioning_pool_range_end: AnyAddress = _pool_end("provisioning")
    ipam_externalv4_pool_range_start: AddressV4 | None = _pool_start("externalv4")
    ipam_externalv4_pool_range_end: AddressV4 | None = _pool_end("externalv4")
    ipam_externalv6_pool_range_start: AddressV6 | None = _pool_start("externalv6")
    ipam_externalv6_pool_range_end: AddressV6 | None = _pool_end("externalv6")
