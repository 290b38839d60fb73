"""Checks that subnets do not overlap, and that each subnet's addresses and ranges fit inside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from devenv.config.areas.network import subnet_setting
from devenv.config.checks.mistake import Mistake
from devenv.config.features import IRONIC_POD, NAT_PROVISIONING, VMS
from devenv.config.settings import Settings
from devenv.config.values import Address, Network


@dataclass(frozen=True)
class _Span:
    """One address or a range, with the settings that decide it."""

    names: tuple[str, ...]
    first: Address
    last: Address


def extra_networks(s: Settings) -> Iterator[Mistake]:
    taken = {subnet_setting("provisioning", 4), subnet_setting("external", 4)}
    for network in s.extra_networks:
        v4, v6 = subnet_setting(network.name, 4), subnet_setting(network.name, 6)
        if v4 in taken:
            yield Mistake(("EXTRA_NETWORK_NAMES",), f"the lab already has a network named {network.name}")
        elif not (network.subnet_v4 or network.subnet_v6):
            yield Mistake(("EXTRA_NETWORK_NAMES",), f"{network.name} needs a subnet in {v4} or {v6}")
        taken.add(v4)


def subnets(s: Settings) -> Iterator[Mistake]:
    named: dict[str, Network | None] = {
        "BARE_METAL_PROVISIONER_NETWORK": s.bare_metal_provisioner_network,
        "EXTERNAL_SUBNET_V4": s.external_subnet_v4,
        "EXTERNAL_SUBNET_V6": s.external_subnet_v6,
        "PROVISIONING_SUBNET_V4": s.provisioning_subnet_v4 if NAT_PROVISIONING.in_use(s) else None,
    }
    for network in s.extra_networks:
        named[subnet_setting(network.name, 4)] = network.subnet_v4
        named[subnet_setting(network.name, 6)] = network.subnet_v6
    for (name, subnet), (other_name, other) in combinations(named.items(), 2):
        if subnet and other and subnet.version == other.version and subnet.overlaps(other):
            yield Mistake((name, other_name), "subnets must not overlap")
    if s.bare_metal_provisioner_subnet_ipv6_only != (s.bare_metal_provisioner_network.version == 6):
        names = "BARE_METAL_PROVISIONER_SUBNET_IPV6_ONLY", "BARE_METAL_PROVISIONER_NETWORK"
        yield Mistake(names, "the first must be true for an IPv6 network and false for an IPv4 one")


def layouts(s: Settings) -> Iterator[Mistake]:
    leases = _span(s, "CLUSTER_DHCP_RANGE_START", "CLUSTER_DHCP_RANGE_END")
    if "CLUSTER_DHCP_RANGE" in s.given:
        if s.cluster_dhcp_range != (leases.first, leases.last):
            yield Mistake(("CLUSTER_DHCP_RANGE", *leases.names), "they disagree")
        leases = _Span(("CLUSTER_DHCP_RANGE",), *s.cluster_dhcp_range)
    fixed = [_span(s, "BARE_METAL_PROVISIONER_IP"), _span(s, "CLUSTER_BARE_METAL_PROVISIONER_IP")]
    if IRONIC_POD.in_use(s):
        fixed.append(_span(s, "INITIAL_BARE_METAL_PROVISIONER_BRIDGE_IP"))
    yield from _layout(s, "BARE_METAL_PROVISIONER_NETWORK", leases, fixed + _pool(s, "PROVISIONING"))

    for family, subnet in (("V4", s.external_subnet_v4), ("V6", s.external_subnet_v6)):
        if subnet:
            leases = _span(s, f"EXTERNAL_DHCP_{family}_START", f"EXTERNAL_DHCP_{family}_END")
            fixed = [_span(s, f"EXTERNAL_SUBNET_{family}_HOST"), *_pool(s, f"EXTERNAL{family}")]
            yield from _layout(s, f"EXTERNAL_SUBNET_{family}", leases, fixed)


def _span(s: Settings, *names: str) -> _Span:
    return _Span(names, getattr(s, names[0].lower()), getattr(s, names[-1].lower()))


def _pool(s: Settings, network: str) -> list[_Span]:
    """The network's pool, if the user set it. Only a workload cluster uses a pool, so a default must not block `up`."""
    pool = _span(s, f"IPAM_{network}_POOL_RANGE_START", f"IPAM_{network}_POOL_RANGE_END")
    return [pool] if any(name in s.given for name in pool.names) else []


def _layout(s: Settings, subnet_name: str, leases: _Span, others: list[_Span]) -> Iterator[Mistake]:
    subnet: Network = getattr(s, subnet_name.lower())
    sound = []
    for span in (leases, *others):
        if not all(end in subnet and end not in (subnet[0], subnet[-1]) for end in (span.first, span.last)):
            yield Mistake((*span.names, subnet_name), f"allowed: addresses from {subnet[1]} to {subnet[-2]}")
        elif int(span.first) > int(span.last):
            yield Mistake(span.names, "a range must not end before it starts")
        else:
            sound.append(span)
    for one, other in combinations(sound, 2):
        if int(one.first) <= int(other.last) and int(other.first) <= int(one.last):
            yield Mistake(one.names + other.names, "these addresses must not overlap")
    room = int(leases.last) - int(leases.first) + 1
    if VMS.in_use(s) and leases in sound and s.num_nodes > room:
        problem = f"the range has addresses for {room} VMs; widen it, or use `--platform fake`"
        yield Mistake(("NUM_NODES", *leases.names), problem)
