"""A controller's objects in Kubernetes: applied, and removed again."""

import base64
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from devenv.backends.files import File, as_json, ensure_absent
from devenv.backends.kube import Kubernetes, Object, namespace, patiently, reference
from devenv.engine import Together, Wait, Work, wait_for
from devenv.model.controllers_manifest import CRD, conversion_webhook, stored_kind

if TYPE_CHECKING:
    from devenv.components.controllers.parsing import ParsedManifest

HOLD_USERS_OBJECTS = (CRD, "Namespace")
# The API server takes seconds over a large CRD, and on a busy machine it gives up.
OVERLOADED = (429, 503, 504)
# On an emulated machine it takes minutes to establish all the CRDs, one after the other.
SECONDS_TO_SERVE = 900


def until_served(kubernetes: Kubernetes, api_version: str, kind: str) -> Wait:
    is_served = partial(kubernetes.path, api_version, kind)
    return Wait(wait_for, f"Kubernetes to serve {kind}", is_served, timeout=SECONDS_TO_SERVE, backs_off_to=5)


class Installation:
    """What the lab applied for one controller. The list is written first, so that nothing is ever left out of it."""

    def __init__(self, kubernetes: Kubernetes, folder: Path) -> None:
        self.kubernetes = kubernetes
        self._list = folder / "objects.json"

    @property
    def listed(self) -> list[Object]:
        """Only their names; and under `converts`, the kind of a CRD that is unusable without the controller."""
        return list(json.loads(self._list.read_bytes())) if self._list.exists() else []

    @property
    def origin(self) -> str:
        """The key of the manifest that was last applied to its end."""
        path = self._list.with_suffix(".origin")
        return path.read_text() if path.exists() else ""

    def is_of(self, parsed: "ParsedManifest") -> bool:
        """Whether this is the manifest that was last applied, and to its end."""
        return not any(self._mark(parsed).changes())

    def ensure_applied(self, parsed: "ParsedManifest", webhook_origin: str, authority: str) -> Work:
        kubernetes, manifest, mark = self.kubernetes, parsed.manifest, self._mark(parsed)
        if not self.is_of(parsed):
            yield from ensure_absent([mark.path])
        objects = manifest.applicable(webhook_origin, base64.b64encode(authority.encode()).decode())
        entries = [_entry(item) for item in objects]
        names = [_identity(entry) for entry in entries]
        dropped = [entry for entry in self.listed if _identity(entry) not in names]
        yield Together(kubernetes.deletion(entry) for entry in dropped if entry["kind"] not in HOLD_USERS_OBJECTS)
        kept = [entry for entry in dropped if entry["kind"] == CRD]
        yield from File(self._list, as_json(entries + kept)).changes()
        yield from kubernetes.ensure_applied(manifest.of_kind("Namespace") or [namespace(manifest.namespace)])
        changes = kubernetes.ensure_applied(item for item in objects if item["kind"] != "Namespace")
        yield Together((patiently(change, OVERLOADED, 300) for change in changes), 2)
        yield from (until_served(kubernetes, *stored_kind(crd)) for crd in manifest.of_kind(CRD))
        yield from mark.changes()

    def _mark(self, parsed: "ParsedManifest") -> File:
        return File(self._list.with_suffix(".origin"), parsed.key)


def _identity(item: Object) -> tuple[Any, ...]:
    return item["kind"], item["metadata"]["name"], item["metadata"].get("namespace")


def _entry(item: Object) -> Object:
    entry = reference(item["apiVersion"], *_identity(item))
    return entry | ({"converts": stored_kind(item)} if conversion_webhook(item) else {})
