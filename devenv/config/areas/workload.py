from ipaddress import IPv4Network
from typing import Annotated, Literal, TypeVar, cast

from annotated_types import Ge, Le

from devenv.config.declaring import Area, computed, derived, setting
from devenv.config.features import IPV4, IPV6, WORKLOAD
from devenv.config.values import (
    Address,
    AddressV4,
    AddressV6,
    Allowed,
    AnyAddress,
    AnyNetwork,
    Count,
    Label,
    Port,
    Seconds,
    Version,
    Word,
    present,
    url_host,
)

A = TypeVar("A", bound=Address)


def _past_leases(usual: A, last_lease: A | None, pool_end: A | None) -> A:
    """A pool's first address gives way to a longer DHCP range."""
    last = present(last_lease)
    return cast(A, last + 1) if int(usual) <= int(last) < int(present(pool_end)) else usual


class WorkloadSettings(Area):
    """Workload cluster"""

    cluster_name: Label = setting("test1", "Its name", WORKLOAD)
    kubernetes_version: Version = setting("v1.36.2", "Its version, which also picks the node image")
    control_plane_machine_count: Count = setting(1, "Control plane machines", WORKLOAD)
    worker_machine_count: Count = setting(1, "Workers", WORKLOAD)
    max_surge_value: Annotated[int, Ge(0), Le(1), Allowed("0 or 1")] = setting(
        1, "Extra control plane machines during a rollout", WORKLOAD
    )
    node_drain_timeout: Seconds = setting(0, "How long draining a node may take; 0 for no limit", WORKLOAD)
    image_username: Word = setting("metal3", "Account on provisioned nodes", WORKLOAD)
    image_format: Literal["raw", "qcow2", "vdi", "vmdk", "live-iso"] = setting("raw", "Format of the image", WORKLOAD)
    image_checksum_type: Literal["sha256", "sha512", "md5"] = setting("sha256", "Kind of its checksum", WORKLOAD)
    cni_provider: Literal["calico", "cilium"] = setting("calico", "Network plugin", WORKLOAD)
    calico_version: Version = setting("v3.31.0", "Version of Calico", WORKLOAD)
    cilium_version: Version = setting("v1.18.0", "Version of Cilium", WORKLOAD)
    pod_cidr: AnyNetwork = setting(IPv4Network("192.168.0.0/18"), "Network of its pods", WORKLOAD)

    cluster_apiendpoint_ip: AnyAddress = derived(
        "address 249 of the external network",
        lambda s: (s.external_subnet_v4 or present(s.external_subnet_v6))[249],
        "Address of its API",
        WORKLOAD,
    )
    cluster_apiendpoint_port: Port = setting(6443, "Port of its API", WORKLOAD)
    cluster_apiendpoint_host: str = computed(
        "CLUSTER_APIENDPOINT_IP as in a URL", lambda s: url_host(s.cluster_apiendpoint_ip)
    )

    ipam_provisioning_pool_range_start: AnyAddress = derived(
        "address 100, or past the leases",
        lambda s: _past_leases(
            s.bare_metal_provisioner_network[100], s.cluster_dhcp_range_end, s.ipam_provisioning_pool_range_end
        ),
        "First provisioning address of machines",
    )
    ipam_provisioning_pool_range_end: AnyAddress = derived(
        "address 200", lambda s: s.bare_metal_provisioner_network[200], "Last provisioning address of machines"
    )
    ipam_externalv4_pool_range_start: AddressV4 | None = derived(
        "address 100, or past the leases",
        lambda s: _past_leases(
            present(s.external_subnet_v4)[100], s.external_dhcp_v4_end, s.ipam_externalv4_pool_range_end
        ),
        "First external address of machines",
        IPV4,
    )
    ipam_externalv4_pool_range_end: AddressV4 | None = derived(
        "address 200", lambda s: present(s.external_subnet_v4)[200], "Last external address of machines", IPV4
    )
    ipam_externalv6_pool_range_start: AddressV6 | None = derived(
        "address 100, or past the leases",
        lambda s: _past_leases(
            present(s.external_subnet_v6)[100], s.external_dhcp_v6_end, s.ipam_externalv6_pool_range_end
        ),
        "First external address of machines",
        IPV6,
    )
    ipam_externalv6_pool_range_end: AddressV6 | None = derived(
        "address 200", lambda s: present(s.external_subnet_v6)[200], "Last external address of machines", IPV6
    )
