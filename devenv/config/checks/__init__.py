"""Mistakes that lie between settings, each of which is fine alone."""

from collections.abc import Iterator, Mapping
from typing import Any

from devenv.config.checks import addresses, credentials, lab, nodes
from devenv.config.checks.mistake import Mistake
from devenv.config.settings import Settings


def mistakes_in(settings: Settings, values: Mapping[str, Any]) -> Iterator[Mistake]:
    yield from lab.features(settings, values)
    yield from lab.pairs(settings)
    yield from lab.node_image(settings)
    yield from lab.versions(settings)
    yield from lab.ironic_overrides(settings)
    yield from lab.operator(settings)
    yield from lab.servers(settings)
    yield from lab.paths(settings)
    yield from credentials.ironic(settings)
    yield from addresses.extra_networks(settings)
    yield from addresses.subnets(settings)
    yield from addresses.cluster_families(settings)
    yield from addresses.layouts(settings)
    yield from nodes.hardware(settings)
    yield from nodes.macs(settings)
