"""Cluster API's providers, installed by clusterctl from a folder of the lab's."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import clusterctl, clusterctl_config
from devenv.backends.cache import fingerprint
from devenv.backends.files import File, as_yaml, ensure_written
from devenv.backends.kube import Object, annotations, by_name, reference
from devenv.backends.tools import Tool
from devenv.components.controllers.clusterctl import INVENTORY, INVENTORY_CRD, program_of
from devenv.components.controllers.sources import METADATA
from devenv.components.enrollment.manifests import REVISION
from devenv.core import InContext, kinds
from devenv.engine import Change, Record, Together, Work, planned, scope, wait_for
from devenv.labs.host.clusters.base import Cluster
from devenv.labs.host.controllers import cert_manager
from devenv.labs.host.controllers.pod import Pod
from devenv.labs.host.controllers.rollout import Rollout
from devenv.model.controllers import IPAM, ClusterctlProvider


def _provider(pod: Pod) -> ClusterctlProvider:
    assert pod.controller.provider
    return pod.controller.provider


def _objects(pod: Pod) -> list[Object]:
    """What clusterctl creates for a provider."""
    return [*pod.manifest.objects, reference(*INVENTORY, _provider(pod).label, pod.manifest.namespace)]


def _option(pod: Pod) -> str:
    return clusterctl.option(_provider(pod).type, _provider(pod).name, pod.source.version)


def _place(root: Path, pod: Pod) -> Path:
    return root / _provider(pod).label / pod.source.version


def _entry(root: Path, pod: Pod) -> dict[str, str]:
    provider = _provider(pod)
    return {"name": provider.name, "type": provider.type, "url": str(_place(root, pod) / pod.controller.asset)}


def _release(root: Path, pod: Pod, *, for_this_cluster: bool) -> Iterator[File]:
    yield File(_place(root, pod) / pod.controller.asset, pod.text(for_this_cluster=for_this_cluster))
    yield File(_place(root, pod) / METADATA, pod.source.metadata.read_text())


@dataclass
class Providers(InContext):
    cluster: Cluster
    pods: Sequence[Pod]
    certificates: cert_manager.CertManager

    @property
    def _root(self) -> Path:
        return self.layout.services / "clusterctl"

    @cached_property
    def program(self) -> Tool:
        return program_of(self.lab)

    def ensure_installed(self) -> Work:
        if not (self.certificates.artifact.ready and all(pod.parsed.is_fetched for pod in self.pods)):
            yield planned("the providers")
            return
        yield from ensure_written(self._files())
        inventory = self._inventory()
        if missing := [pod for pod in self.pods if _provider(pod).label not in inventory]:
            yield Change("create", f"providers {', '.join(pod.name for pod in missing)}", partial(self._init, missing))
        installed = [pod for pod in self.pods if pod not in missing]
        ours = [pod for pod in installed if not self.cluster.is_foreign(inventory[_provider(pod).label])]
        outdated = [pod for pod in ours if self._is_outdated(pod, inventory)]
        yield Together(Change("update", f"provider {pod.name}", partial(self._update, pod)) for pod in outdated)

    def ensure_in_users_config(self) -> Work:
        """CAPM3's tests install Metal3's providers in a workload cluster from the user's own configuration."""
        ledger, root = self.ledger, self.settings.capi_config_dir / "overrides"
        for pod in (pod for pod in self.pods if pod.controller.project != "capi" and pod.parsed.is_fetched):
            place = _place(root, pod)
            if place.exists() and not ledger.owns(kinds.PATH, place):
                scope.notice(f"{place} is not this lab's, and stays as it is")
                continue
            yield Record(ledger.claim, kinds.PATH, place)
            yield from ensure_written(_release(root, pod, for_this_cluster=False))
            if pod.controller is IPAM:
                yield from self._ensure_listed(_entry(root, pod))

    def _ensure_listed(self, entry: dict[str, str]) -> Work:
        path = (self.settings.capi_config_dir / "clusterctl.yaml").resolve()
        text = path.read_text() if path.exists() else ""

        def add(edited: str) -> None:
            self.ledger.claim(kinds.PROVIDER_ENTRY, path, {"made_file": not path.exists()})
            File(path, edited, path.stat().st_mode & 0o777 if path.exists() else 0o644).write()

        if (edited := clusterctl_config.with_provider(text, entry)) is None:
            scope.notice(f"{path} has no place for the provider {json.dumps(entry)}")
        elif edited != text:
            yield Change("update", str(path), partial(add, edited))

    @property
    def _clusterctl(self) -> clusterctl.Clusterctl:
        variables = {name: value for pod in self.pods for name, value in pod.parsed.variables.items()}
        variables |= self.cluster.proxies()
        config = self._root / "clusterctl.yaml"
        return clusterctl.Clusterctl(self.program.path, config, self.cluster.kubeconfig, variables)

    def _files(self) -> Iterator[File]:
        version = self.certificates.version
        manifest = File(self._root / cert_manager.NAME / version / cert_manager.ASSET, self.certificates.text())
        config = {
            "providers": [_entry(self._root, pod) for pod in self.pods],
            "cert-manager": {"url": str(manifest.path), "version": version},
            "overridesFolder": str(self._root),
        }
        yield from (manifest, File(self._root / "clusterctl.yaml", as_yaml(config)))
        yield from (file for pod in self.pods for file in _release(self._root, pod, for_this_cluster=True))

    def _inventory(self) -> dict[str, Object]:
        return by_name(self.cluster.kubernetes.present(*INVENTORY))

    def _revision(self, pod: Pod) -> str:
        return fingerprint(pod.parsed.key, pod.reference, pod.source.version, str(pod.runs_locally), *pod.arguments)

    def _is_outdated(self, pod: Pod, inventory: dict[str, Object]) -> bool:
        installed = annotations(inventory[_provider(pod).label]).get(REVISION)
        return installed != self._revision(pod) or Rollout.of(self.cluster.kubernetes, pod.manifest).find() is None

    def _init(self, pods: list[Pod]) -> None:
        def test_is_over() -> bool:
            found = self.cluster.kubernetes.get("v1", "Namespace", "cert-manager-test")
            return not (found and found["metadata"].get("deletionTimestamp"))

        # While an earlier run's namespace is going away, clusterctl would hang for ten minutes.
        wait_for("clusterctl's test of cert-manager to end", test_is_over, timeout=300, interval=1)
        self.certificates.announce()
        self.cluster.expect([INVENTORY_CRD, *(item for pod in pods for item in _objects(pod))])
        self._clusterctl.init(list(map(_option, pods)))
        for pod in pods:
            self._mark(pod)

    def _update(self, pod: Pod) -> None:
        self.cluster.expect(_objects(pod))
        self.cluster.apply(self._clusterctl.components(_option(pod)))
        self._mark(pod)

    def _mark(self, pod: Pod) -> None:
        changes = {"version": pod.source.version, "metadata": {"annotations": {REVISION: self._revision(pod)}}}
        self.cluster.kubernetes.patch(self._inventory()[_provider(pod).label], changes)
