"""A controller's manifest, read for running its Deployment as a process."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from devenv.errors import DevenvError

Object = dict[str, Any]

CRD = "CustomResourceDefinition"
ONLY_FOR_PODS = ("Deployment", "Service", "NetworkPolicy", "PodDisruptionBudget")
CLUSTERCTL_LABEL = "clusterctl.cluster.x-k8s.io"
MOVE_LABEL = f"{CLUSTERCTL_LABEL}/move"
# No Cluster owns the objects of these kinds, so `clusterctl move` takes them only if it is told to.
MOVED = {"BareMetalHost": (MOVE_LABEL, f"{MOVE_LABEL}-hierarchy"), "HardwareData": (MOVE_LABEL,)}
# A reload or a breakpoint would cost the lease.
LEADER_ELECTION = ("leader-elect", "enable-leader-election")


def definition(name: str) -> Object:
    """Enough of a CRD to look it up."""
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": CRD, "metadata": {"name": name}}


def for_clusterctl(item: Object) -> Object:
    """A CRD with the labels by which `clusterctl move` finds its objects. Anything else stays as it is."""
    if item["kind"] != CRD:
        return item
    ours = dict.fromkeys([CLUSTERCTL_LABEL, *MOVED.get(item["spec"]["names"]["kind"], ())], "")
    return item | {"metadata": item["metadata"] | {"labels": (item["metadata"].get("labels") or {}) | ours}}


def conversion_webhook(item: Object) -> Object | None:
    return item["spec"].get("conversion", {}).get("webhook") if item["kind"] == CRD else None


def stored_kind(crd: Object) -> tuple[str, str]:
    """The API version in which a CRD's objects can be read without conversion, and their kind."""
    spec = crd["spec"]
    version = next(version["name"] for version in spec["versions"] if version["storage"])
    return f"{spec['group']}/{version}", spec["names"]["kind"]


@dataclass(frozen=True)
class Manifest:
    objects: list[Object]

    def of_kind(self, kind: str) -> list[Object]:
        return [item for item in self.objects if item["kind"] == kind]

    @property
    def namespace(self) -> str:
        return str(self._deployment["metadata"].get("namespace", "default"))

    @property
    def service_account(self) -> str:
        return str(self._pod.get("serviceAccountName", "default"))

    @property
    def command(self) -> list[str]:
        """The container's command, which is empty if the image's entry point is meant."""
        return list(self._container.get("command") or [])

    @property
    def ready_path(self) -> str:
        return str(self._container.get("readinessProbe", {}).get("httpGet", {}).get("path", "/readyz"))

    @property
    def has_webhooks(self) -> bool:
        return any(item.get("webhooks") or conversion_webhook(item) for item in self.objects)

    def applicable(self, origin: str, ca_bundle: str) -> list[Object]:
        """The objects that the API server needs, with the webhooks pointed to `origin`."""
        return [
            _adapted(for_clusterctl(item), origin, ca_bundle)
            for item in self.objects
            if item["kind"] not in ONLY_FOR_PODS and not item["apiVersion"].startswith("cert-manager.io/")
        ]

    def arguments(self, flags: Mapping[str, str]) -> list[str]:
        """The container's arguments, with `flags` in place of the flags of the same names."""
        environment = self.environment
        given = [*self.command[1:], *(self._container.get("args") or [])]
        expanded = [re.sub(r"\$\((\w+)\)", lambda match: environment.get(match[1], match[0]), arg) for arg in given]
        return [*_without(expanded, {*flags, *LEADER_ELECTION}), *(f"--{name}={text}" for name, text in flags.items())]

    @cached_property
    def environment(self) -> dict[str, str]:
        """The container's variables, as far as the manifest tells. There is no pod, so a pod's fields are left out."""
        variables: dict[str, str] = {}
        for source in self._container.get("envFrom") or []:
            data = self._config_map(source.get("configMapRef", {}))
            variables |= {source.get("prefix", "") + name: value for name, value in data.items()}
        for entry in self._container.get("env") or []:
            if (value := self._value_of(entry)) is not None:
                variables[entry["name"]] = value
        return variables

    def _value_of(self, entry: Object) -> str | None:
        match entry.get("valueFrom"):
            case None:
                return str(entry.get("value", ""))
            case {"fieldRef": {"fieldPath": "metadata.namespace"}}:
                return self.namespace
            case {"configMapKeyRef": reference}:
                return self._config_map(reference).get(reference["key"])
        return None

    def _config_map(self, reference: Object) -> dict[str, str]:
        named = [item for item in self.of_kind("ConfigMap") if item["metadata"]["name"] == reference.get("name")]
        return {name: str(value) for item in named for name, value in (item.get("data") or {}).items()}

    @property
    def _deployment(self) -> Object:
        if not (deployments := self.of_kind("Deployment")):
            raise DevenvError("the manifest has no Deployment")
        return deployments[0]

    @property
    def _pod(self) -> Object:
        return dict(self._deployment["spec"]["template"]["spec"])

    @property
    def _container(self) -> Object:
        containers: list[Object] = self._pod["containers"]
        return next((container for container in containers if container["name"] == "manager"), containers[0])


def _without(arguments: list[str], flags: Collection[str]) -> Iterator[str]:
    is_dropped = False  # A flag's value may be the next argument.
    for argument in arguments:
        if argument.startswith("-"):
            is_dropped = argument.lstrip("-").partition("=")[0] in flags
        if not is_dropped:
            yield argument


def _adapted(item: Object, origin: str, ca_bundle: str) -> Object:
    def pointed(webhook: Object) -> Object:
        if (service := webhook["clientConfig"].get("service")) is None:
            return webhook
        return webhook | {"clientConfig": {"url": origin + service.get("path", "/"), "caBundle": ca_bundle}}

    if item.get("webhooks"):
        return item | {"webhooks": [pointed(webhook) for webhook in item["webhooks"]]}
    if webhook := conversion_webhook(item):
        return item | {"spec": item["spec"] | {"conversion": {"strategy": "Webhook", "webhook": pointed(webhook)}}}
    if "aggregationRule" in item:  # Its rules are kube-controller-manager's to fill in.
        return {key: value for key, value in item.items() if key != "rules"}
    return item
