"""Cleaning up after a `clusterctl move` that was cut short, which clusterctl cannot do.

clusterctl pauses the Clusters, copies all objects, deletes all originals, and then resumes the copied Clusters. Until
it deletes the first original the source is whole, and from then on the destination is. One of them is always right.
"""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from devenv.backends.kube import Kubernetes, KubernetesError, Object, annotations, key_of, labels_of, name_of, reference
from devenv.engine import Change, Together, Work, scope, wait_for
from devenv.model.controllers_manifest import CLUSTERCTL_LABEL, CRD, stored_kind
from devenv.model.workload_dialects import CORE

Key = tuple[str, ...]
BUILT_IN = ("v1", "Secret"), ("v1", "ConfigMap")
# Kubernetes puts this into every namespace, though perhaps a moment later.
OF_EVERY_NAMESPACE = "kube-root-ca.crt"
ABOUT_TO_GO = f"{CLUSTERCTL_LABEL}/delete-for-move"
RESUMING: dict[str, Object] = {
    "Cluster": {"spec": {"paused": None}},
    "ClusterClass": {"metadata": {"annotations": {f"{CORE}/paused": None}}},
}


def _present(kubernetes: Kubernetes, places: Iterable[tuple[str, ...]]) -> dict[Key, Object]:
    """The metadata of the objects of these API versions, kinds and namespaces."""
    lists = scope.in_parallel(lambda place: kubernetes.items(*place, only_metadata=True), places)
    return {key_of(item): item for found in lists for item in found}


def movable(source: Kubernetes, destination: Kubernetes, namespaces: Sequence[str]) -> list[Key]:
    """The objects that clusterctl might move, less those whose names the destination has already."""
    crds = [crd for crd in source.items("apiextensions.k8s.io/v1", CRD) if CLUSTERCTL_LABEL in labels_of(crd)]
    kinds = [*BUILT_IN, *(stored_kind(crd) for crd in crds if crd["spec"]["scope"] == "Namespaced")]
    found = _present(source, [(*kind, namespace) for kind in kinds for namespace in namespaces])
    taken = _present(destination, {(*key[:2], key[3]) for key in found})
    return [key for key in found if key not in taken and key[2] != OF_EVERY_NAMESPACE]


@dataclass
class Transfer:
    """Of one namespace. `keys` are what `movable` said of it before the first attempt."""

    source: Kubernetes
    destination: Kubernetes
    keys: Sequence[Key]

    def originals(self) -> dict[Key, Object]:
        return self._in(self.source)

    def is_past_return(self) -> bool:
        originals = self.originals()
        return any(
            key not in originals or ABOUT_TO_GO in annotations(originals[key]) for key in self._in(self.destination)
        )

    def ensure_undone(self) -> Work:
        """Only before it is past return."""
        yield from _ensure_gone(self.destination, list(self._in(self.destination)))
        yield from self._ensure_resumed(self.source)

    def ensure_completed(self) -> Work:
        """Only when it is past return."""
        copies = self._in(self.destination)
        yield from _ensure_gone(self.source, [key for key in self.originals() if key in copies])
        yield from self._ensure_resumed(self.destination)

    def _in(self, kubernetes: Kubernetes) -> dict[Key, Object]:
        found = _present(kubernetes, {(*key[:2], key[3]) for key in self.keys})
        return {key: found[key] for key in self.keys if key in found}

    def _ensure_resumed(self, kubernetes: Kubernetes) -> Work:
        for key in self.keys:
            if key[1] in RESUMING and (item := kubernetes.get(*key)) and is_paused(item):
                yield Change("update", f"{name_of(item)}, to resume", partial(kubernetes.patch, item, RESUMING[key[1]]))


def is_paused(item: Object) -> bool:
    return bool(item["spec"].get("paused")) or f"{CORE}/paused" in annotations(item)


def _ensure_gone(kubernetes: Kubernetes, keys: Sequence[Key]) -> Work:
    """Without their finalizers, since what they stand for lives on. A Cluster goes last, as it pauses the others."""

    def is_gone(item: Object) -> bool:
        with contextlib.suppress(KubernetesError):
            kubernetes.delete(item)
            kubernetes.patch(item, {"metadata": {"finalizers": None}})
        return kubernetes.current(item) is None

    for is_last in False, True:
        items = [reference(*key) for key in keys if (key[1] == "Cluster") == is_last]
        removal = partial(wait_for, timeout=300, interval=0.5)
        yield Together(
            (
                Change("remove", name_of(it), partial(removal, f"{name_of(it)} to go", partial(is_gone, it)))
                for it in items
            ),
            4,
        )
