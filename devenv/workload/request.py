"""What `provision cluster` is asked for, and the settings that follow from that for one cluster."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from devenv.backends.kube import Object
from devenv.config import Settings, catalog, cluster_networks
from devenv.core import facts
from devenv.errors import UsageError
from devenv.model.cluster_names import ClusterName
from devenv.model.workload_dialects import GROUPS
from devenv.workload.own_clusters import OwnClusters

COUNTS = {"control_planes": "CONTROL_PLANE_MACHINE_COUNT", "workers": "WORKER_MACHINE_COUNT"}
NETWORKS = {"POD_CIDR": "pods", "SERVICE_CIDR": "services"}
CONTROL_PLANE = f"{GROUPS['KubeadmControlPlane']}/v1beta2", "KubeadmControlPlane"


@dataclass(frozen=True)
class ClusterRequest:
    name: str | None = None
    namespace: str | None = None
    control_planes: int | None = None
    workers: int | None = None
    templates: Sequence[str | os.PathLike[str]] = ()
    image: str | os.PathLike[str] | None = None
    fake_api: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.templates, str | os.PathLike):
            raise UsageError("templates must be a list of files")
        for field, name in {"name": "CLUSTER_NAME", "namespace": "NAMESPACE", **COUNTS}.items():
            if (value := getattr(self, field)) is not None:
                try:
                    catalog.SETTINGS[name].parse(str(value))
                except ValueError:
                    what, allowed = field.replace("_", " "), catalog.SETTINGS[name].allowed
                    raise UsageError(f"{value!r} cannot be a cluster's {what}; allowed: {allowed}") from None

    @property
    def options(self) -> facts.ClusterOptions:
        """Those that a cluster remembers, in a form that means the same in any folder."""
        given: dict[str, Any] = {field: getattr(self, field) for field in COUNTS}
        given["templates"] = [str(Path(file).absolute()) for file in self.templates] or None
        given["image"] = self.image if not self.image or "://" in str(self.image) else str(Path(self.image).absolute())
        return cast(facts.ClusterOptions, {field: value for field, value in given.items() if value is not None})


@dataclass
class Wish:
    """A request, with what the lab knows of the cluster that it means."""

    request: ClusterRequest
    clusters: OwnClusters
    settings: Settings  # As the user gives them now.

    def __post_init__(self) -> None:
        self.cluster = self.clusters.named(self.request.name or self.settings.cluster_name, self.request.namespace)
        self.number = self.clusters.number_of(self.cluster)
        self.options = self.clusters.options_of(self.cluster) | self.request.options

    def overrides(self) -> dict[str, str]:
        """The settings that are this cluster's own."""
        counts = {COUNTS[field]: str(value) for field, value in self.options.items() if field in COUNTS}
        return {"CLUSTER_NAME": self.cluster.name, **self._kept(), **self._address(), **counts}

    def notices(self) -> Iterator[str]:
        for field, value in self.options.items():
            name = COUNTS.get(field, "")
            is_beaten = name in self.settings.given and getattr(self.settings, name.lower()) != value
            if is_beaten and field not in self.request.options:
                yield f"{name} has no effect: the cluster keeps its `--{field.replace('_', '-')} {value}`"

    def _kept(self) -> dict[str, str]:
        """A cluster that exists keeps its networks and its version of Kubernetes, whatever the defaults are now."""
        spec, given, kept = self.clusters.live.get(self.cluster, {}).get("spec", {}), self.settings.given, {}
        if not any(name in given for name in cluster_networks.USUAL):
            found = spec.get("clusterNetwork", {})
            kept = {name: ",".join(found[key].get("cidrBlocks", [])) for name, key in NETWORKS.items() if key in found}
        if not {"KUBERNETES_VERSION", "IMAGE_OS"} & given and (version := self._version(self.cluster, spec)):
            kept["KUBERNETES_VERSION"] = version
        return kept

    def _version(self, cluster: ClusterName, spec: Object) -> str | None:
        if "topology" in spec:
            return str(spec["topology"]["version"])
        name = spec.get("controlPlaneRef", {}).get("name")
        plane = name and self.clusters.kubernetes.get(*CONTROL_PLANE, name, cluster.namespace)
        return plane["spec"]["version"] if plane else None

    def _address(self) -> dict[str, str]:
        """A real cluster keeps the address of its API. A new one takes the next lower, if another has the usual."""
        hosts = {name: endpoint_of(item).get("host") for name, item in self.clusters.live.items()}
        own, address = hosts.pop(self.cluster, None), self.settings.cluster_apiendpoint_ip
        if own and self.number and own != self.clusters.ledger.get(facts.FKAS).get("host"):
            return {"CLUSTER_APIENDPOINT_IP": own}
        while str(address) in hosts.values():
            address -= 1
        return {"CLUSTER_APIENDPOINT_IP": str(address)} if address != self.settings.cluster_apiendpoint_ip else {}


def endpoint_of(cluster: Object) -> Object:
    return dict(cluster["spec"].get("controlPlaneEndpoint", {}))
