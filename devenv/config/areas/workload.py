from ipaddress import IPv4Network, ip_network
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from devenv.config.declaring import Area, computed, derived, setting
from devenv.config.features import FAKE, IPV4, IPV6, WORKLOAD, Draft
from devenv.config.values import (
    Address,
    AddressV4,
    AddressV6,
    Allowed,
    AnyAddress,
    AnyNetwork,
    Count,
    Label,
    Network,
    Port,
    Seconds,
    Text,
    Version,
    Word,
    present,
    url_host,
)

POOL_START, POOL_END = 100, 200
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


def _pool_start(s: Draft, pool: str, subnet: Network | None, last_lease: Address | None) -> Any:
    """It gives way to a longer DHCP range."""
    if large := _large_pool(s, pool, present(subnet)):
        return large[1]
    usual, last, end = present(subnet)[POOL_START], present(last_lease), getattr(s, f"ipam_{pool}_pool_range_end")
    return last + 1 if int(usual) <= int(last) < int(end) else usual


def _pool_end(s: Draft, pool: str, subnet: Network | None) -> Any:
    large = _large_pool(s, pool, present(subnet))
    return large[s.num_nodes] if large else present(subnet)[POOL_END]


class WorkloadSettings(Area):
    """Workload cluster"""

    cluster_name: Label = setting("test1", "Name of the workload cluster", WORKLOAD)
    kubernetes_version: Version = setting("v1.36.2", "Version of Kubernetes, which also picks the node image")
    control_plane_machine_count: Count = setting(1, "Number of control plane Machines", WORKLOAD)
    worker_machine_count: Count = setting(1, "Number of worker Machines", WORKLOAD)
    max_surge_value: Annotated[int, Ge(0), Le(1), Allowed("0 or 1")] = setting(
        1, "Number of extra control plane Machines during a rollout", WORKLOAD
    )
    node_drain_timeout: Seconds = setting(0, "How long draining a node may take; 0 for no limit", WORKLOAD)
    image_username: Word = setting("metal3", "User account on provisioned nodes", WORKLOAD)
    image_format: Literal["raw", "qcow2", "vdi", "vmdk", "live-iso"] = setting("raw", "Node image's format", WORKLOAD)
    image_checksum_type: Literal["sha256", "sha512", "md5"] = setting("sha256", "Image checksum's algorithm", WORKLOAD)
    cni_provider: Literal["calico", "cilium"] = setting("calico", "Network plugin", WORKLOAD)
    calico_version: Version = setting("v3.31.0", "Version of Calico", WORKLOAD)
    cilium_version: Version = setting("v1.18.0", "Version of Cilium", WORKLOAD)
    devenv_cni_source: Text | None = setting(
        None, "File or URL of Calico's manifest, or of Cilium's chart", WORKLOAD, unset="the published one"
    )
    pod_cidr: AnyNetwork = setting(IPv4Network("192.168.0.0/18"), "Network of the cluster's pods", WORKLOAD)

    cluster_apiendpoint_ip: AnyAddress = derived(
        "address 249 of the external network",
        lambda s: (s.external_subnet_v4 or present(s.external_subnet_v6))[249],
        "Address of the cluster's API",
        WORKLOAD,
    )
    cluster_apiendpoint_port: Port = setting(6443, "Port of the cluster's API", WORKLOAD)
    cluster_apiendpoint_host: str = computed(
        "CLUSTER_APIENDPOINT_IP as in a URL", lambda s: url_host(s.cluster_apiendpoint_ip)
    )

    ipam_provisioning_pool_range_start: AnyAddress = derived(
        START_IN_WORDS,
        lambda s: _pool_start(s, "provisioning", s.bare_metal_provisioner_network, s.cluster_dhcp_range_end),
        "First address in the Machines' provisioning pool",
    )
    ipam_provisioning_pool_range_end: AnyAddress = derived(
        "address 200",
        lambda s: _pool_end(s, "provisioning", s.bare_metal_provisioner_network),
        "Last address in the Machines' provisioning pool",
    )
    ipam_externalv4_pool_range_start: AddressV4 | None = derived(
        START_IN_WORDS,
        lambda s: _pool_start(s, "externalv4", s.external_subnet_v4, s.external_dhcp_v4_end),
        "First address in the Machines' external IPv4 pool",
        IPV4,
    )
    ipam_externalv4_pool_range_end: AddressV4 | None = derived(
        "address 200",
        lambda s: _pool_end(s, "externalv4", s.external_subnet_v4),
        "Last address in the Machines' external IPv4 pool",
        IPV4,
    )
    ipam_externalv6_pool_range_start: AddressV6 | None = derived(
        START_IN_WORDS,
        lambda s: _pool_start(s, "externalv6", s.external_subnet_v6, s.external_dhcp_v6_end),
        "First address in the Machines' external IPv6 pool",
        IPV6,
    )
    ipam_externalv6_pool_range_end: AddressV6 | None = derived(
        "address 200",
        lambda s: _pool_end(s, "externalv6", s.external_subnet_v6),
        "Last address in the Machines' external IPv6 pool",
        IPV6,
    )
