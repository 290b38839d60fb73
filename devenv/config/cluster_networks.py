"""The workload cluster's pod and service networks, which must keep clear of the lab's own and of each other."""

from collections.abc import Iterator
from ipaddress import ip_network

from devenv.config.areas.network import lab_subnets
from devenv.config.features import Draft
from devenv.config.values import Network

USUAL = {
    "POD_CIDR": {4: "192.168.0.0/18", 6: "fd00:10:244::/56"},
    "SERVICE_CIDR": {4: "10.96.0.0/12", 6: "fd00:10:96::/112"},
}
# Where to look next: a private range, and the prefix length of its parts.
_SPARE = {4: (("10.240.0.0/12", 16), ("172.16.0.0/12", 16), ("100.64.0.0/10", 16)), 6: (("fd00:100::/44", 56),)}
_LARGEST_FOR_SERVICES_V6 = 112


def families(s: Draft) -> list[int]:
    """The IP versions of the external network. kubeadm wants the version of the API's address first."""
    versions = [version for version in (4, 6) if f"v{version}" in s.ip_stack]
    return sorted(versions, key=lambda version: version != s.cluster_apiendpoint_ip.version)


def default_pods(s: Draft) -> tuple[Network, ...]:
    services = s.service_cidr if "SERVICE_CIDR" in s.given else ()
    versions = [network.version for network in services] or families(s)
    return tuple(_free(s, "POD_CIDR", version, services) for version in versions)


def default_services(s: Draft) -> tuple[Network, ...]:
    return tuple(_free(s, "SERVICE_CIDR", pods.version, s.pod_cidr) for pods in s.pod_cidr)


def _free(s: Draft, name: str, version: int, others: tuple[Network, ...]) -> Network:
    taken = [network for network in (*lab_subnets(s).values(), *others) if network.version == version]
    free = (one for one in _candidates(name, version) if not any(one.overlaps(network) for network in taken))
    return next(free, ip_network(USUAL[name][version]))


def _candidates(name: str, version: int) -> Iterator[Network]:
    yield ip_network(USUAL[name][version])
    for spare, length in _SPARE[version]:
        for part in ip_network(spare).subnets(new_prefix=length):
            yield ip_network((part[0], _LARGEST_FOR_SERVICES_V6)) if (name, version) == ("SERVICE_CIDR", 6) else part
