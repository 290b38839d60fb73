"""Checks that subnets do not overlap, and that each subnet's addresses and ranges fit inside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from devenv.config import cluster_networks
from devenv.config.areas.network import lab_subnets, subnet_setting
from devenv.config.checks.mistake import Mistake
from devenv.config.features import IRONIC_POD, VMS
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
    named = list(lab_subnets(s).items())
    named += [(name, one) for name in cluster_networks.USUAL if name in s.given for one in getattr(s, name.lower())]
    for (name, subnet), (other_name, other) in combinations(named, 2):
        if subnet.version == other.version and subnet.overlaps(other):
            yield Mistake((name, other_name), "subnets must not overlap")
    if s.bare_metal_provisioner_subnet_ipv6_only != (s.bare_metal_provisioner_network.version == 6):
        names = "BARE_METAL_PROVISIONER_SUBNET_IPV6_ONLY", "BARE_METAL_PROVISIONER_NETWORK"
        yield Mistake(names, "the first must be true for an IPv6 network and false for an IPv4 one")


def cluster_families(s: Settings) -> Iterator[Mistake]:
    given = {
        name: [one.version for one in getattr(s, name.lower())] for name in cluster_networks.USUAL if name in s.given
    }
    families = cluster_networks.families(s)
    for name, versions in given.items():
        if not set(versions) <= set(families):
            yield Mistake((name, "IP_STACK"), f"the lab's external network has only IPv{families[0]}")
        elif versions[0] != families[0]:
            yield Mistake(
                (name, "CLUSTER_APIENDPOINT_IP"), "the first subnet must be of the same family as the address"
            )
    if len({len(versions) for versions in given.values()}) > 1:
        yield Mistake(tuple(given), "both must be dual stack, or neither")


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
            if "CLUSTER_APIENDPOINT_IP" in s.given and s.cluster_apiendpoint_ip in subnet:
                fixed.append(_span(s, "CLUSTER_APIENDPOINT_IP"))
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
