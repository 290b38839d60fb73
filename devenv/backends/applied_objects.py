"""The lab's objects in an existing cluster. Each is recorded before it is added, and no other object is changed."""

import contextlib
import json
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from devenv.backends.files import SECRET, File
from devenv.backends.kube import Kubernetes, KubernetesError, NotServedError, Object, name_of
from devenv.engine import Change, scope, wait_for
from devenv.errors import HostError
from devenv.model.controllers_manifest import CRD, stored_kind

Key = tuple[str, str, str, str]
# Controllers and webhooks go first, so that nothing acts on a deletion, least of all on a host's.
GO_FIRST = ("Deployment", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
SECONDS_TO_GO = 300


def identity(kubernetes: Kubernetes) -> str:
    """The UID of kube-system, which tells one cluster from another even if a context is renamed."""
    return str((kubernetes.get("v1", "Namespace", "kube-system") or {"metadata": {"uid": ""}})["metadata"]["uid"])


def _key(item: Object) -> Key:
    return item["apiVersion"], item["kind"], item["metadata"]["name"], item["metadata"].get("namespace", "")


class AppliedObjects(Kubernetes):
    """A client that records the keys of the objects that it adds in the file `listing`."""

    def __init__(self, kubeconfig: Path, listing: Path, context: str | None = None) -> None:
        super().__init__(kubeconfig, context)
        self._listing = listing
        self._mutex = threading.Lock()
        self._added: list[Key] = list(map(tuple, json.loads(listing.read_text()))) if listing.exists() else []

    def is_foreign(self, item: Object) -> bool:
        return _key(item) not in self._added and self._find(_key(item)) is not None

    def expect(self, objects: Iterable[Object]) -> None:
        new = [_key(item) for item in objects if _key(item) not in self._added and not self.is_foreign(item)]
        with self._mutex:
            if new:
                self._added += new
                File(self._listing, json.dumps(self._added), SECRET).write()

    def ensure_applied(self, wanted: Iterable[Object]) -> Iterator[Change]:
        """Apply the objects, but leave a namespace alone that the lab did not make."""
        ours = (item for item in wanted if not (item["kind"] == "Namespace" and self.is_foreign(item)))
        return super().ensure_applied(ours)

    def apply(self, item: Object, *, dry_run: bool = False) -> Object:
        if not dry_run:
            if self.is_foreign(item):
                raise HostError(f"the cluster already has {name_of(item)}, and this lab did not add it")
            self.expect([item])
        return super().apply(item, dry_run=dry_run)

    def remove_all(self) -> None:
        def of(*kinds: str) -> list[Key]:
            return [key for key in self._added if key[1] in kinds]

        namespaces = [name for _, _, name, _ in of("Namespace")]
        self._remove(of(*GO_FIRST))
        for place in {key[3] for key in of("Deployment")} & set(namespaces):
            wait_for(f"the pods in {place} to end", partial(self._is_empty, place), timeout=SECONDS_TO_GO, interval=0.5)
        self._remove([key for key in self._added if key[1] not in (*GO_FIRST, "Namespace", CRD)])
        unused = [key for key in of(CRD) if self._clear(key, namespaces)]
        self._remove([_key(secret) for place in namespaces for secret in self.present("v1", "Secret", place)])
        self._remove(of("Namespace"))
        self._remove(unused)
        self._listing.unlink(missing_ok=True)

    def _is_empty(self, namespace: str) -> bool:
        return not [pod for pod in self.present("v1", "Pod", namespace) if pod["metadata"].get("deletionTimestamp")]

    def _clear(self, definition: Key, namespaces: list[str]) -> bool:
        """Remove the objects that the lab's controllers made of this CRD. Return False if other objects remain."""
        if (crd := self._find(definition)) is None:
            return True
        made: list[Object] = []
        others: list[Object] = []
        shared = {key[3] for key in self._added}
        for item in self.present(*stored_kind(crd)):
            place, is_owned = item["metadata"].get("namespace"), item["metadata"].get("ownerReferences")
            (made if place in namespaces or (place in shared and is_owned) else others).append(item)
        self._remove(list(map(_key, made)))
        if others:
            scope.notice(f"{name_of(crd)} stays, because the lab did not make {name_of(others[0])}")
        return not others

    def _remove(self, keys: list[Key]) -> None:
        def is_gone(key: Key) -> bool:
            if (found := self._find(key)) is None:
                return True
            # No controller is left to finish. A definition's finalizer is the API server's own.
            if found["metadata"].get("finalizers") and key[1] != CRD:
                with contextlib.suppress(KubernetesError):
                    self.patch(found, {"metadata": {"finalizers": None}})
            if not found["metadata"].get("deletionTimestamp"):
                self.delete(found)
            return self._find(key) is None

        def remove(key: Key) -> None:
            wait_for(f"{key[1]} {key[2]} to go", partial(is_gone, key), timeout=SECONDS_TO_GO, interval=0.5)

        scope.in_parallel(remove, keys, limit=8)

    def _find(self, key: Key) -> Object | None:
        try:
            return self.get(*key)
        except NotServedError:
            return None
