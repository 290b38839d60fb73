"""Checks that each node's hardware settings fit together."""

from collections.abc import Iterator
from itertools import islice

from devenv.config.checks.credentials import BCRYPT_LIMIT, ONLY_ASCII, TOO_LONG
from devenv.config.checks.mistake import Mistake
from devenv.config.features import BAREMETAL, FAKE, FAKE_IPA, VMS
from devenv.config.hardware import MIXED_DRIVERS
from devenv.config.settings import Settings

_IPMI_LIMITS = {"bmc_username": 16, "bmc_password": 20}


def hardware(s: Settings) -> Iterator[Mistake]:
    for index in () if BAREMETAL.in_use(s) else _distinct_nodes(s):
        overrides = s.node_overrides.get(index, {})
        for fields, problem in (*_problems(s, index), *_account_problems(s, index)):
            names = (f"NODE_{index}_{field}" if field in overrides else field for field in fields)
            yield Mistake(tuple(name.upper() for name in names), problem)


def macs(s: Settings) -> Iterator[Mistake]:
    owners: dict[str, int] = {}
    for index, overrides in sorted(s.node_overrides.items()):
        if "mac" in overrides and (owner := owners.setdefault(overrides["mac"], index)) != index:
            yield Mistake((f"NODE_{owner}_MAC", f"NODE_{index}_MAC"), "each node needs its own")


def _distinct_nodes(s: Settings) -> Iterator[int]:
    """The nodes that have settings of their own, and one other node for each of the mixed drivers."""
    for first in range(len(MIXED_DRIVERS)):
        alike = range(first, s.num_nodes, len(MIXED_DRIVERS))
        yield from islice((index for index in alike if index not in s.node_overrides), 1)
    yield from sorted(index for index in s.node_overrides if index < s.num_nodes)


def _problems(s: Settings, index: int) -> Iterator[tuple[tuple[str, ...], str]]:
    node = s.hardware(index)
    if node.boot_mode == "legacy" and node.bmc_driver == "redfish-uefihttp":
        yield ("bmc_driver", "boot_mode"), "HTTP boot needs UEFI"
    if node.boot_mode == "legacy" and s.bare_metal_provisioner_subnet_ipv6_only:
        yield ("boot_mode", "bare_metal_provisioner_subnet_ipv6_only"), "booting over IPv6 needs UEFI"
    if node.bmc_driver != "ipmi":
        return
    if FAKE.in_use(s):
        yield ("bmc_driver", "nodes_platform"), "fake nodes have no IPMI; allowed: the redfish drivers"
    if node.boot_mode == "UEFISecureBoot":
        yield ("bmc_driver", "boot_mode"), "there is no secure boot with IPMI; use a redfish driver"


def _account_problems(s: Settings, index: int) -> Iterator[tuple[tuple[str, ...], str]]:
    node = s.hardware(index)
    for field, limit in _IPMI_LIMITS.items():
        text = getattr(node, field)
        if FAKE.in_use(s) and text != getattr(s, field):
            yield (field, "nodes_platform"), f"fake nodes share one account; set {field.upper()} for all of them"
        if not text.isascii():
            yield (field,), ONLY_ASCII
        elif node.bmc_driver == "ipmi" and len(text) > limit:
            yield (field, "bmc_driver"), f"IPMI allows up to {limit} bytes"
    if node.bmc_driver != "ipmi" and (VMS.in_use(s) or FAKE_IPA.in_use(s)) and len(node.bmc_password) > BCRYPT_LIMIT:
        yield ("bmc_password",), TOO_LONG
