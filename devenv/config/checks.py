"""Mistakes that lie between settings, each of which is fine alone."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from devenv.config.features import CLUSTERS
from devenv.config.resolving import asked_for
from devenv.config.settings import Settings
from devenv.config.sources import Entry, Source


@dataclass(frozen=True)
class Mistake:
    names: tuple[str, ...]
    problem: str


def mistakes_in(
    s: Settings, values: Mapping[str, Any], entries: Mapping[str, Entry], unreadable: Collection[str]
) -> list[str]:
    found = [*_features(s, values, entries)]
    return [
        f"{' and '.join(str(entries.get(name, name)) for name in mistake.names)}: {mistake.problem}"
        for mistake in found
    ]


def _features(s: Settings, values: Mapping[str, Any], entries: Mapping[str, Entry]) -> Iterator[Mistake]:
    for name, feature in (asked_for(values) | {"BOOTSTRAP_CLUSTER": CLUSTERS[s.bootstrap_cluster]}).items():
        if not feature.built:
            yield Mistake((name,), f"{feature.name} are not supported")
        elif feature.needs_host_lab and s.bootstrap_cluster == "embedded":
            exists = entries["BOOTSTRAP_CLUSTER"].source is Source.REMEMBERED
            way_out = "run `devenv down` first" if exists else "use `--cluster kind`"
            yield Mistake((name, "BOOTSTRAP_CLUSTER"), f"{name} needs a host lab; unset it, or {way_out}")
