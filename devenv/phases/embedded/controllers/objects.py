"""A controller's objects in Kubernetes: read from its manifest, applied, and removed again."""

import base64
import json
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.files import SECRET, File, as_json
from devenv.backends.kube import Object, name_of
from devenv.engine.steps import Change, Confirm, Together, Work
from devenv.engine.waiting import wait_for
from devenv.errors import DevenvError
from devenv.model.controllers import BMO
from devenv.model.controllers_manifest import CRD, Manifest, conversion_webhook, stored_kind
from devenv.phases import manifests
from devenv.phases.controllers import expansion
from devenv.phases.controllers.sources import Source
from devenv.phases.embedded import control_plane

if TYPE_CHECKING:
    from devenv.phases.embedded.site import EmbeddedSite

BMO_NAMESPACE = "baremetal-operator-system"
HOLD_USERS_OBJECTS = (CRD, "Namespace")


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Kubernetes takes `=` and dates for text."""


for _tag in "value", "timestamp":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)


def parse(text: str) -> list[Object]:
    return [item for item in yaml.load_all(text, _Loader) if item]


class ParsedManifest:
    """Parsing the YAML takes seconds, so the cache keeps the result as JSON."""

    def __init__(self, site: "EmbeddedSite", source: Source, variables: Mapping[str, str]) -> None:
        self._path = source.manifest
        self._text = self._path.read_text(errors="replace")
        self._namespace = site.settings.ironic_namespace if source.controller is BMO else BMO_NAMESPACE
        self.variables = {name: variables[name] for name in sorted(expansion.names_in(self._text)) if name in variables}
        self.key = fingerprint(self._text, json.dumps(self.variables), self._namespace)
        folder = site.settings.devenv_cache_dir / "manifests" / f"{source.controller.name}-{self.key}-parsed"
        self.artifact = Artifact(f"{source.controller.name}'s objects", folder, self._parse)

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(json.loads((self.artifact.ensure() / "objects.json").read_bytes()))

    def _parse(self, folder: Path) -> None:
        try:
            objects = parse(expansion.expand(self._text, self.variables))
        except yaml.YAMLError as error:
            raise DevenvError(f"{self._path} is not valid YAML once its variables are filled in: {error}") from error
        if not all(isinstance(item, dict) and {"apiVersion", "kind", "metadata"} <= item.keys() for item in objects):
            raise DevenvError(f"{self._path} holds something else than Kubernetes objects")
        File(folder / "objects.json", json.dumps(objects).replace(BMO_NAMESPACE, self._namespace), SECRET).write()


class Installation:
    """What the lab applied for one controller. The list is written first, so that nothing is ever left out of it."""

    def __init__(self, site: "EmbeddedSite", folder: Path) -> None:
        self._site = site
        self._list = folder / "objects.json"

    @property
    def listed(self) -> list[Object]:
        """Only their names; and under `converts`, the kind of a CRD that is unusable without the controller."""
        return list(json.loads(self._list.read_bytes())) if self._list.exists() else []

    def applied(self, manifest: Manifest, webhook_origin: str) -> Work:
        kubernetes = self._site.kubernetes
        ca_bundle = base64.b64encode(control_plane.authority_of(self._site).pem.encode()).decode()
        objects = manifest.applicable(webhook_origin, ca_bundle)
        entries = [_entry(item) for item in objects]
        names = [_identity(entry) for entry in entries]
        dropped = [entry for entry in self.listed if _identity(entry) not in names]
        yield Together(self.deletions(entry for entry in dropped if entry["kind"] not in HOLD_USERS_OBJECTS))
        kept = [entry for entry in dropped if entry["kind"] == CRD]
        yield from File(self._list, as_json(entries + kept)).changes()
        yield from kubernetes.applied(manifest.of_kind("Namespace") or [manifests.namespace(manifest.namespace)])
        yield Together(kubernetes.applied(item for item in objects if item["kind"] != "Namespace"), 4)
        for api_version, kind in map(stored_kind, manifest.of_kind(CRD)):
            is_served = partial(kubernetes.path, api_version, kind)
            yield Confirm(partial(wait_for, f"Kubernetes to serve {kind}", is_served, timeout=120))

    def deletions(self, entries: Iterable[Object]) -> list[Change]:
        return [Change("remove", name_of(entry), partial(self._site.kubernetes.delete, entry)) for entry in entries]


def _identity(item: Object) -> tuple[Any, ...]:
    return item["kind"], item["metadata"]["name"], item["metadata"].get("namespace")


def _entry(item: Object) -> Object:
    metadata = {key: value for key, value in item["metadata"].items() if key in ("name", "namespace")}
    entry = {"apiVersion": item["apiVersion"], "kind": item["kind"], "metadata": metadata}
    return entry | ({"converts": stored_kind(item)} if conversion_webhook(item) else {})
