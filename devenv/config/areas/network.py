from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Literal

from pydantic import BeforeValidator

from devenv.config.declaring import Area, computed, derived, setting, switch
from devenv.config.features import HOST_LAB, IPV4, IPV6, IRONIC_POD, NAT_PROVISIONING, Draft
from devenv.config.ip_values import AddressRange, AddressV4, AddressV6, AnyAddress, Subnet, SubnetV4, SubnetV6
from devenv.config.values import Allowed, Domain, Interface, Network, Vlan, YesNo, matching, url_host, words

NetworkNames = Annotated[
    tuple[Annotated[str, matching(r"[A-Za-z][\w-]{0,14}")], ...],
    BeforeValidator(words),
    Allowed("names of up to 15 letters, digits, '_' and '-', with spaces between"),
]


@dataclass(frozen=True)
class ExtraNetwork:
    name: str
    subnet_v4: IPv4Network | None
    subnet_v6: IPv6Network | None


def subnet_setting(network: str, version: int) -> str:
    """The name of the setting that holds a subnet of an extra network."""
    return f"{network.upper().replace('-', '_')}_NETWORK_SUBNET_V{version}"


def lab_subnets(s: Draft) -> dict[str, Network]:
    """The subnets that the lab has, by their settings."""
    named = {
        "BARE_METAL_PROVISIONER_NETWORK": s.bare_metal_provisioner_network,
        "EXTERNAL_SUBNET_V4": s.external_subnet_v4,
        "EXTERNAL_SUBNET_V6": s.external_subnet_v6,
        "PROVISIONING_SUBNET_V4": s.provisioning_subnet_v4 if NAT_PROVISIONING.in_use(s) else None,
    }
    for network in s.extra_networks:
        named[subnet_setting(network.name, 4)] = network.subnet_v4
        named[subnet_setting(network.name, 6)] = network.subnet_v6
    return {name: subnet for name, subnet in named.items() if subnet}


class ExternalNetworkSettings(Area):
    """External and extra networks"""

    ip_stack: Literal["v4", "v6", "v4v6"] = setting("v4", "Address families of the external network")
    external_subnet_v4: SubnetV4 | None = setting(IPv4Network("192.168.111.0/24"), "External IPv4 network", IPV4)
    external_subnet_v6: SubnetV6 | None = setting(IPv6Network("fd55::/64"), "External IPv6 network", IPV6)
    external_subnet_v4_host: AddressV4 | None = derived(
        "address 1", lambda s: s.external_subnet_v4[1], "Address of the gateway, BMCs and registry", IPV4
    )
    external_subnet_v6_host: AddressV6 | None = derived(
        "address 1", lambda s: s.external_subnet_v6[1], "Address of the gateway, BMCs and registry", IPV6
    )
    external_subnet_v4_prefix: int | None = computed(
        "the prefix length of EXTERNAL_SUBNET_V4", lambda s: s.external_subnet_v4.prefixlen, IPV4
    )
    external_subnet_v6_prefix: int | None = computed(
        "the prefix length of EXTERNAL_SUBNET_V6", lambda s: s.external_subnet_v6.prefixlen, IPV6
    )
    external_dhcp_v4_start: AddressV4 | None = derived(
        "address 20", lambda s: s.external_subnet_v4[20], "First DHCP address; node N gets this plus N", IPV4
    )
    external_dhcp_v4_end: AddressV4 | None = derived(
        "address 60", lambda s: s.external_subnet_v4[60], "Last DHCP address", IPV4
    )
    external_dhcp_v6_start: AddressV6 | None = derived(
        "address 20", lambda s: s.external_subnet_v6[20], "First DHCP address; node N gets this plus N", IPV6
    )
    external_dhcp_v6_end: AddressV6 | None = derived(
        "address 60", lambda s: s.external_subnet_v6[60], "Last DHCP address", IPV6
    )
    minikube_bmnet_v6_ip: AddressV6 | None = computed(
        "address 9 of EXTERNAL_SUBNET_V6", lambda s: s.external_subnet_v6[9], IPV6
    )
    external_vlan_id: Vlan | None = setting(None, "Nodes carry external traffic in this VLAN on their first NIC")
    cluster_domain: Domain = setting("ostest.test.metalkube.org", "DNS domain of the lab's networks")
    extra_network_names: NetworkNames = setting((), "Names of more networks; every node gets a NIC on each")
    manage_int_bridge: YesNo = switch(True, "Create the external bridge", HOST_LAB)
    manage_ext_bridge: YesNo = switch(True, "Run NAT, DHCP and DNS on the external bridge", HOST_LAB)
    int_if: Interface | None = switch(None, "Host interface to put in the external bridge", HOST_LAB)
    ext_if: Interface | None = switch(None, "Host interface through which the lab's traffic leaves", HOST_LAB)
    devenv_bridge_default_route: bool = setting(
        False, "Let INT_IF or PRO_IF be the interface that carries the default route", HOST_LAB
    )


class ProvisioningNetworkSettings(Area):
    """Provisioning network"""

    bare_metal_provisioner_subnet_ipv6_only: bool = derived(
        "true if BARE_METAL_PROVISIONER_NETWORK is IPv6",
        lambda s: "BARE_METAL_PROVISIONER_NETWORK" in s.given and s.bare_metal_provisioner_network.version == 6,
        "Provision over IPv6, which needs UEFI",
    )
    bare_metal_provisioner_network: Subnet = derived(
        "172.22.0.0/24; fd2e:6f44:5dd8:b856::/64 when provisioning over IPv6",
        lambda s: ip_network(
            "fd2e:6f44:5dd8:b856::/64" if s.bare_metal_provisioner_subnet_ipv6_only else "172.22.0.0/24"
        ),
        "Network on which nodes boot and reach Ironic",
    )
    bare_metal_provisioner_interface: Interface = setting("ironicendpoint", "Interface that has Ironic's address")
    bare_metal_provisioner_ip: AnyAddress = derived(
        "address 1", lambda s: s.bare_metal_provisioner_network[1], "Address of the image server"
    )
    cluster_bare_metal_provisioner_ip: AnyAddress = derived(
        "address 2", lambda s: s.bare_metal_provisioner_network[2], "Address of Ironic"
    )
    initial_bare_metal_provisioner_bridge_ip: AnyAddress = derived(
        "address 9", lambda s: s.bare_metal_provisioner_network[9], "Address of the cluster's node", IRONIC_POD
    )
    cluster_dhcp_range_start: AnyAddress = derived(
        "address 10",
        lambda s: s.cluster_dhcp_range[0] if "CLUSTER_DHCP_RANGE" in s.given else s.bare_metal_provisioner_network[10],
        "First DHCP address on the provisioning network",
    )
    cluster_dhcp_range_end: AnyAddress = derived(
        "address 100",
        lambda s: s.cluster_dhcp_range[1] if "CLUSTER_DHCP_RANGE" in s.given else s.bare_metal_provisioner_network[100],
        "Last DHCP address on the provisioning network",
    )
    cluster_dhcp_range: AddressRange = derived(
        "the two above", lambda s: (s.cluster_dhcp_range_start, s.cluster_dhcp_range_end), "First and last DHCP address"
    )
    manage_pro_bridge: YesNo = switch(True, "Create the provisioning bridge", HOST_LAB)
    pro_if: Interface | None = switch(None, "Host interface to put in the provisioning bridge", HOST_LAB)

    enable_nated_provisioning_network: bool = switch(False, "Put the provisioning bridge behind NAT", NAT_PROVISIONING)
    provisioning_subnet_v4: SubnetV4 = setting(IPv4Network("172.23.23.0/24"), "Subnet behind NAT", NAT_PROVISIONING)
    provisioning_dhcp_v4_start: AddressV4 = derived(
        "address 2", lambda s: s.provisioning_subnet_v4[2], "First DHCP address behind NAT", NAT_PROVISIONING
    )
    provisioning_dhcp_v4_end: AddressV4 = derived(
        "address 99", lambda s: s.provisioning_subnet_v4[99], "Last DHCP address behind NAT", NAT_PROVISIONING
    )

    bare_metal_provisioner_cidr: int = computed(
        "the prefix length of BARE_METAL_PROVISIONER_NETWORK", lambda s: s.bare_metal_provisioner_network.prefixlen
    )
    bare_metal_provisioner_netmask: AnyAddress = computed(
        "the netmask of BARE_METAL_PROVISIONER_NETWORK", lambda s: s.bare_metal_provisioner_network.netmask
    )
    bare_metal_provisioner_url_host: str = computed(
        "BARE_METAL_PROVISIONER_IP as in a URL", lambda s: url_host(s.bare_metal_provisioner_ip)
    )
    cluster_bare_metal_provisioner_host: str = computed(
        "CLUSTER_BARE_METAL_PROVISIONER_IP as in a URL", lambda s: url_host(s.cluster_bare_metal_provisioner_ip)
    )
    provisioning_ip: AnyAddress = computed("BARE_METAL_PROVISIONER_IP", lambda s: s.bare_metal_provisioner_ip)
    cluster_provisioning_ip: AnyAddress = computed(
        "CLUSTER_BARE_METAL_PROVISIONER_IP", lambda s: s.cluster_bare_metal_provisioner_ip
    )
    provisioning_interface: str = computed(
        "BARE_METAL_PROVISIONER_INTERFACE", lambda s: s.bare_metal_provisioner_interface
    )
