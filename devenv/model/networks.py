"""The lab's networks, and the addresses on them."""

from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network

from devenv.config import Settings
from devenv.config.areas.network import ExtraNetwork
from devenv.config.values import Address as Address

PROVISIONING = "provisioning"
EXTERNAL = "external"
FIRST_LEASE, LAST_LEASE = 20, 60


@dataclass(frozen=True)
class Subnet:
    """A range on which libvirt is the gateway and the DHCP server."""

    cidr: IPv4Network | IPv6Network
    gateway: Address
    first_lease: Address
    last_lease: Address

    @property
    def leases(self) -> int:
        return int(self.last_lease) - int(self.first_lease) + 1


@dataclass(frozen=True)
class Network:
    """A bridge of the same name. Without subnets it is a plain bridge; with them, a NAT network."""

    name: str
    subnets: tuple[Subnet, ...] = ()


def networks(settings: Settings) -> tuple[Network, ...]:
    """The lab's networks, in the order of a node's NICs."""
    return _provisioning(settings), _external(settings), *map(_extra, settings.extra_networks)


def _extra(extra: ExtraNetwork) -> Network:
    cidrs = [cidr for cidr in (extra.subnet_v4, extra.subnet_v6) if cidr]
    return Network(extra.name, tuple(Subnet(cidr, cidr[1], cidr[FIRST_LEASE], cidr[LAST_LEASE]) for cidr in cidrs))


def _provisioning(settings: Settings) -> Network:
    if not settings.enable_nated_provisioning_network:
        return Network(PROVISIONING)
    cidr = settings.provisioning_subnet_v4
    leases = settings.provisioning_dhcp_v4_start, settings.provisioning_dhcp_v4_end
    return Network(PROVISIONING, (Subnet(cidr, cidr[1], *leases),))


def _external(settings: Settings) -> Network:
    subnets = []
    for family, cidr in ("v4", settings.external_subnet_v4), ("v6", settings.external_subnet_v6):
        if cidr:
            first, last = (getattr(settings, f"external_dhcp_{family}_{end}") for end in ("start", "end"))
            subnets.append(Subnet(cidr, getattr(settings, f"external_subnet_{family}_host"), first, last))
    return Network(EXTERNAL, tuple(subnets))
