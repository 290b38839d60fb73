"""A controller's objects in Kubernetes: applied, and removed again."""

import base64
import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devenv.backends.files import File, absent, as_json
from devenv.backends.kube import Object, name_of, patiently
from devenv.engine.steps import Change, Confirm, Together, Work
from devenv.engine.waiting import wait_for
from devenv.model.controllers_manifest import CRD, conversion_webhook, stored_kind
from devenv.phases import manifests
from devenv.phases.controllers.parsing import ParsedManifest
from devenv.phases.embedded import control_plane

if TYPE_CHECKING:
    from devenv.phases.embedded.site import EmbeddedSite

HOLD_USERS_OBJECTS = (CRD, "Namespace")
# The API server takes seconds over a large CRD, and on a busy machine it gives up.
OVERLOADED = (429, 503, 504)


class Installation:
    """What the lab applied for one controller. The list is written first, so that nothing is ever left out of it."""

    def __init__(self, site: "EmbeddedSite", folder: Path) -> None:
        self._site = site
        self._list = folder / "objects.json"

    @property
    def listed(self) -> list[Object]:
        """Only their names; and under `converts`, the kind of a CRD that is unusable without the controller."""
        return list(json.loads(self._list.read_bytes())) if self._list.exists() else []

    def is_of(self, parsed: ParsedManifest) -> bool:
        """Whether this is the manifest that was last applied, and to its end."""
        return not any(self._mark(parsed).changes())

    def applied(self, parsed: ParsedManifest, webhook_origin: str) -> Work:
        kubernetes, manifest, mark = self._site.kubernetes, parsed.manifest, self._mark(parsed)
        if not self.is_of(parsed):
            yield from absent([mark.path])
        ca_bundle = base64.b64encode(control_plane.authority_of(self._site).pem.encode()).decode()
        objects = manifest.applicable(webhook_origin, ca_bundle)
        entries = [_entry(item) for item in objects]
        names = [_identity(entry) for entry in entries]
        dropped = [entry for entry in self.listed if _identity(entry) not in names]
        yield Together(self.deletions(entry for entry in dropped if entry["kind"] not in HOLD_USERS_OBJECTS))
        kept = [entry for entry in dropped if entry["kind"] == CRD]
        yield from File(self._list, as_json(entries + kept)).changes()
        yield from kubernetes.applied(manifest.of_kind("Namespace") or [manifests.namespace(manifest.namespace)])
        changes = kubernetes.applied(item for item in objects if item["kind"] != "Namespace")
        yield Together((patiently(change, OVERLOADED, 300) for change in changes), 2)
        for api_version, kind in map(stored_kind, manifest.of_kind(CRD)):
            is_served = partial(kubernetes.path, api_version, kind)
            yield Confirm(partial(wait_for, f"Kubernetes to serve {kind}", is_served, timeout=120))
        yield from mark.changes()

    def deletions(self, entries: Iterable[Object]) -> list[Change]:
        return [Change("remove", name_of(entry), partial(self._site.kubernetes.delete, entry)) for entry in entries]

    def _mark(self, parsed: ParsedManifest) -> File:
        return File(self._list.with_suffix(".origin"), parsed.key)


def _identity(item: Object) -> tuple[Any, ...]:
    return item["kind"], item["metadata"]["name"], item["metadata"].get("namespace")


def _entry(item: Object) -> Object:
    metadata = {key: value for key, value in item["metadata"].items() if key in ("name", "namespace")}
    entry = {"apiVersion": item["apiVersion"], "kind": item["kind"], "metadata": metadata}
    return entry | ({"converts": stored_kind(item)} if conversion_webhook(item) else {})
