"""The objects of a cluster from the user's own files: a clusterctl template, a ClusterClass, or both."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from devenv.backends.kube import Object, labels_of, name_of, reference
from devenv.components.controllers.expansion import expand, names_in
from devenv.config import Settings
from devenv.config.exporting import exports
from devenv.config.values import MAX_FILE_BYTES, read_within_limit, words
from devenv.core import facts
from devenv.errors import UsageError
from devenv.model.cluster_names import ClusterName
from devenv.model.workload import DiskImage, Endpoint
from devenv.model.workload_dialects import OLD
from devenv.workload.request import COUNTS, NETWORKS

# Any other object comes first, so that no controller has to try twice.
LAST = "ClusterClass", "Cluster", "MachineDeployment"


@dataclass(frozen=True)
class Template:
    """`variables` are the user's. With `is_fake`, the endpoint is FKAS's, and replaces any that the files have."""

    settings: Settings
    cluster: ClusterName
    options: facts.ClusterOptions
    variables: Mapping[str, str]
    image: DiskImage
    endpoint: Endpoint
    labels: Mapping[str, str]
    is_fake: bool

    def objects(self) -> list[Object]:
        texts = {file: _read(Path(file)) for file in self.options["templates"]}
        objects = [item for file, text in texts.items() for item in self._parsed(file, text)]
        objects = [item for item in objects if item["kind"] != "Namespace"]  # It holds the hosts, and so exists.
        if not of_kind(objects, "Cluster"):
            objects.append(self._cluster_of(of_kind(objects, "ClusterClass")))
        self._validate(objects)
        for item in objects:
            item["metadata"] |= {"namespace": self.cluster.namespace, "labels": labels_of(item) | dict(self.labels)}
        (cluster,) = of_kind(objects, "Cluster")
        _split_networks(cluster["spec"])
        self._count(objects, {name for text in texts.values() for name in names_in(text)})
        for item in [cluster, *of_kind(objects, "Metal3Cluster")] if self.is_fake else ():
            item["spec"] = (item.get("spec") or {}) | {"controlPlaneEndpoint": asdict(self.endpoint)}
        return sorted(objects, key=lambda item: LAST.index(item["kind"]) if item["kind"] in LAST else -1)

    def _all_variables(self) -> dict[str, str]:
        image, ours = self.image, exports(self.settings)
        usual = {"IMAGE_URL": image.url, "IMAGE_CHECKSUM": image.checksum, "IMAGE_FORMAT": image.format}
        usual |= {"IMAGE_RAW_URL": image.url, "IMAGE_RAW_CHECKSUM": image.checksum}
        fixed = {name: ours[name] for name in ("CLUSTER_NAME", "KUBERNETES_VERSION", *COUNTS.values())}
        fixed |= {"NAMESPACE": self.cluster.namespace, "CLUSTER_APIENDPOINT_HOST": self.endpoint.host}
        fixed |= {"CLUSTER_APIENDPOINT_PORT": str(self.endpoint.port)}
        return ours | usual | dict(self.variables) | (usual if "image" in self.options else {}) | fixed

    def _parsed(self, file: str, text: str) -> Iterator[Object]:
        try:
            documents = list(yaml.safe_load_all(expand(text, self._all_variables())))
        except yaml.YAMLError as error:
            raise UsageError(f"{file} is not valid YAML once its variables are filled in: {error}") from error
        except UsageError as error:
            raise UsageError(f"{file}: {error.message}", hint=error.hint) from error
        for number, document in enumerate(documents, 1):
            is_list = isinstance(document, dict) and document.get("kind") == "List"
            for item in (document.get("items") or []) if is_list else [document]:
                if _is_an_object(item):
                    yield item
                elif item is not None:
                    raise UsageError(f"document {number} of {file} lacks an apiVersion, a kind or a metadata.name")

    def _validate(self, objects: Sequence[Object]) -> None:
        names = [name_of(item) for item in objects]
        if twice := [name for name in names if names.count(name) > 1]:
            raise UsageError(f"the template has {twice[0]} twice")
        clusters = of_kind(objects, "Cluster")
        if len(clusters) > 1:
            raise UsageError("the template has several Clusters", hint="Give each a file and a command of its own.")
        if (name := clusters[0]["metadata"]["name"]) != self.cluster.name:
            raise UsageError(
                f"the template's Cluster is named {name}, and not {self.cluster.name}",
                hint=f"Run `devenv provision cluster {name}` with it, or write ${{CLUSTER_NAME}} in the template.",
            )
        if not isinstance(clusters[0].get("spec"), dict):
            raise UsageError("the template's Cluster has no spec")

    def _cluster_of(self, classes: Sequence[Object]) -> Object:
        """A Cluster for a ClusterClass that comes alone. Its workers are of the class's first kind."""
        if len(classes) != 1:
            raise UsageError(
                f"the template has no Cluster, and {'several ClusterClasses' if classes else 'no ClusterClass'}"
            )
        settings, name, spec = self.settings, classes[0]["metadata"]["name"], classes[0].get("spec") or {}
        topology: Object = {"class": name} if classes[0]["apiVersion"].endswith(OLD) else {"classRef": {"name": name}}
        topology |= {"version": settings.kubernetes_version}
        topology |= {"controlPlane": {"replicas": settings.control_plane_machine_count}}
        for pool in spec.get("workers", {}).get("machineDeployments", [])[:1]:
            workers = {"class": pool.get("class"), "name": "workers", "replicas": settings.worker_machine_count}
            topology["workers"] = {"machineDeployments": [workers]}
        if variables := list(self._values_for(spec.get("variables", []))):
            topology["variables"] = variables
        networks = {key: {"cidrBlocks": [*map(str, getattr(settings, one.lower()))]} for one, key in NETWORKS.items()}
        cluster = reference(classes[0]["apiVersion"], "Cluster", self.cluster.name)
        return cluster | {"spec": {"clusterNetwork": networks, "topology": topology}}

    def _values_for(self, definitions: Sequence[Object]) -> Iterator[Object]:
        """The two variables that CAPM3's own classes have, each with the fields that this class declares."""
        image = {"url": self.image.url, "checksum": self.image.checksum, "checksumType": self.image.checksum_type}
        image |= dict.fromkeys(("format", "diskFormat"), self.image.format)
        known: dict[str, Mapping[str, Any]] = {"controlPlaneEndpoint": asdict(self.endpoint), "image": image}
        for one in definitions:
            fields = one.get("schema", {}).get("openAPIV3Schema", {}).get("properties", {})
            if value := {key: it for key, it in known.get(one.get("name", ""), {}).items() if key in fields}:
                yield {"name": one["name"], "value": value}

    def _count(self, objects: Sequence[Object], used: set[str]) -> None:
        """An option takes effect even if the template has a number in place of its variable."""
        for (field, name), groups in zip(COUNTS.items(), machine_groups(objects), strict=True):
            if (wanted := self.options.get(field)) is None or name in used:
                continue
            if groups:
                groups[0]["replicas"] = wanted
            elif wanted:
                raise UsageError(f"the template has no {field.replace('_', ' ')}, so it cannot have {wanted}")


def of_kind(objects: Sequence[Object], kind: str) -> list[Object]:
    return [item for item in objects if item["kind"] == kind]


def machine_groups(objects: Sequence[Object]) -> tuple[list[Object], list[Object]]:
    """The parts of a cluster's objects that have `replicas`: those of its control plane, and those of its workers."""
    if topology := of_kind(objects, "Cluster")[0]["spec"].get("topology"):
        return [topology.setdefault("controlPlane", {})], topology.get("workers", {}).get("machineDeployments", [])
    planes, workers = (of_kind(objects, kind) for kind in ("KubeadmControlPlane", "MachineDeployment"))
    return [item.setdefault("spec", {}) for item in planes], [item.setdefault("spec", {}) for item in workers]


def machine_count(objects: Sequence[Object]) -> int:
    counts = [group.get("replicas", 1) for groups in machine_groups(objects) for group in groups]
    if wrong := [count for count in counts if not isinstance(count, int)]:
        raise UsageError(f"the template has `replicas: {wrong[0]!r}`, which is not a number")
    return sum(counts) + len(of_kind(objects, "Machine"))


def _read(path: Path) -> str:
    try:
        if (content := read_within_limit(path)) is None:
            raise UsageError(f"{path} has more than {MAX_FILE_BYTES} bytes, and so is no template")
        return content.decode(json.detect_encoding(content))
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot read the template {path}: {getattr(error, 'strerror', error)}") from error


def _is_an_object(item: object) -> bool:
    if not (isinstance(item, dict) and isinstance(metadata := item.get("metadata"), dict)):
        return False
    return all(isinstance(text, str) for text in (item.get("apiVersion"), item.get("kind"), metadata.get("name")))


def _split_networks(spec: Object) -> None:
    """Some templates take POD_CIDR for a YAML list, and others for one network."""
    for key in NETWORKS.values():
        if blocks := (network := (spec.get("clusterNetwork") or {}).get(key) or {}).get("cidrBlocks"):
            network["cidrBlocks"] = words(blocks if isinstance(blocks, str) else ",".join(map(str, blocks)))
