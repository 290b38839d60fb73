"""The types of the settings that hold IP addresses and subnets."""

import re
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated

from annotated_types import Predicate
from pydantic import BeforeValidator, PlainValidator

from devenv.config.values import Address, Allowed, Network, words


def _subnet(text: str) -> Network:
    return ip_network(text, strict=False)


def _address_range(text: str) -> tuple[Address, Address]:
    first, last = words(text)
    return ip_address(first), ip_address(last)


def _one_for_each_family(text: str) -> tuple[Network, ...]:
    subnets = tuple(map(_subnet, words(re.sub(r"""[]["']""", "", text))))  # clusterctl's users write a YAML list.
    if not subnets or len({subnet.version for subnet in subnets}) != len(subnets):
        raise ValueError(text)
    return subnets


_roomy = Predicate(lambda subnet: subnet.num_addresses >= 256)

AnyAddress = Annotated[Address, PlainValidator(ip_address), Allowed("an IP address")]
AddressV4 = Annotated[IPv4Address, Allowed("an IPv4 address")]
AddressV6 = Annotated[IPv6Address, Allowed("an IPv6 address")]
AddressRange = Annotated[tuple[Address, Address], PlainValidator(_address_range), Allowed("two addresses: first,last")]
DualStack = Annotated[
    tuple[Network, ...], PlainValidator(_one_for_each_family), Allowed("a subnet, or one of each family: first,second")
]
Subnet = Annotated[Network, PlainValidator(_subnet), _roomy, Allowed("a subnet of 256 addresses or more")]
SubnetV4 = Annotated[IPv4Network, BeforeValidator(_subnet), _roomy, Allowed("an IPv4 subnet, /24 or larger")]
SubnetV6 = Annotated[IPv6Network, BeforeValidator(_subnet), _roomy, Allowed("an IPv6 subnet, /120 or larger")]
