"""The Bare Metal Operator's own manifest, with an overlay that leads it to the lab's Ironic."""

import base64
import copy
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from devenv.backends.cache import fingerprint
from devenv.backends.kube import KubernetesError, Object
from devenv.engine.steps import Change, Confirm, Together, Work
from devenv.engine.waiting import NotYetError, wait_for
from devenv.model import hosts
from devenv.model.controllers import BMO_TUNING
from devenv.model.controllers_manifest import Manifest
from devenv.phases import manifests
from devenv.phases.host.controllers.pod import Pod

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

PREFIX = "baremetal-operator-"
FILES = "/opt/metal3"
SECONDS_FOR_CERT_MANAGER = 900


def variables(site: "HostSite") -> dict[str, str]:
    settings = site.settings
    values = {
        "IRONIC_ENDPOINT": settings.ironic_url,
        "DEPLOY_KERNEL_URL": settings.deploy_kernel_url,
        "DEPLOY_RAMDISK_URL": settings.deploy_ramdisk_url,
        "DEPLOY_ISO_URL": settings.deploy_iso_url,
        **{name: settings.variables.get(name) for name in BMO_TUNING},
    }
    return {name: value for name, value in values.items() if value}


def secrets(site: "HostSite") -> dict[tuple[str, str], dict[str, str]]:
    """Their contents, by their names and their folders under FILES."""
    settings, found = site.settings, {}
    if settings.ironic_basic_auth:
        account = {"username": site.credentials.username, "password": site.credentials.password}
        found["ironic-credentials", "auth/ironic"] = account
    if settings.ironic_tls_setup and settings.ironic_cacert_file.exists():
        found["ironic-cacert", "certs/ca"] = {"tls.crt": settings.ironic_cacert_file.read_text()}
    return found


class Operator:
    def __init__(self, site: "HostSite", pod: Pod) -> None:
        self._site, self._pod = site, pod

    @property
    def manifest(self) -> Manifest:
        """Under NAMEPREFIX. The namespace, which the parser has set, may begin with the same words."""
        settings = self._site.settings
        pieces = json.dumps(self._pod.manifest.objects).split(settings.ironic_namespace)
        text = settings.ironic_namespace.join(piece.replace(PREFIX, f"{settings.nameprefix}-") for piece in pieces)
        return Manifest(json.loads(text))

    def applied(self) -> Work:
        if not self._pod.is_fetched:
            yield Change("create", "the Bare Metal Operator", lambda: None)  # Only a plan gets here.
            return
        kubernetes, manifest = self._site.kubernetes, self.manifest
        objects = [*self._secrets(manifest.namespace), *map(self._overlaid, manifest.objects)]
        certificates = [item for item in objects if item["apiVersion"].startswith("cert-manager.io/")]
        last = [item for item in objects if item["kind"] == "Deployment"]
        first = manifest.of_kind("Namespace") or [manifests.namespace(manifest.namespace)]
        yield from kubernetes.applied(first)
        yield Together(kubernetes.applied(item for item in objects if item not in [*first, *certificates, *last]), 4)
        yield from (
            replace(change, apply=partial(_once_accepted, change)) for change in kubernetes.applied(certificates)
        )
        # A pod that finds no certificate to mount is retried only after a growing pause.
        for certificate in manifest.of_kind("Certificate"):
            issued = partial(kubernetes.get, "v1", "Secret", certificate["spec"]["secretName"], manifest.namespace)
            yield Confirm(partial(wait_for, "the webhook's certificate", issued, timeout=300, interval=0.5))
        yield from kubernetes.applied(last)

    def wait_for_webhook(self) -> None:
        """It may refuse connections just after its pod is ready."""
        metadata = {"name": "devenv-probe", "namespace": self._site.settings.ironic_namespace}
        host = {"apiVersion": hosts.HOST_API, "kind": "BareMetalHost", "metadata": metadata, "spec": {"online": False}}
        _once_accepted(Change("create", "a host", partial(self._site.kubernetes.apply, host, dry_run=True)), 120)

    def _secrets(self, namespace: str) -> Iterator[Object]:
        for (name, _), content in secrets(self._site).items():
            data = {key: base64.b64encode(value.encode()).decode() for key, value in content.items()}
            yield {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": name, "namespace": namespace},
                "data": data,
            }

    def _overlaid(self, item: Object) -> Object:
        if item["kind"] == "ConfigMap" and item["metadata"]["name"].startswith("ironic"):
            return item | {"data": variables(self._site)}
        return self._deployment(copy.deepcopy(item)) if item["kind"] == "Deployment" else item

    def _deployment(self, item: Object) -> Object:
        template, mounted = item["spec"]["template"], secrets(self._site)
        container = template["spec"]["containers"][0]
        item["spec"] |= {"replicas": int(not self._pod.runs_locally), "minReadySeconds": 0}
        container["image"] = self._pod.reference
        container.get("readinessProbe", {}).update(initialDelaySeconds=0, periodSeconds=2)
        for name, place in mounted:
            template["spec"].setdefault("volumes", []).append({"name": name, "secret": {"secretName": name}})
            mount = {"name": name, "mountPath": f"{FILES}/{place}", "readOnly": True}
            container.setdefault("volumeMounts", []).append(mount)
        # It reads these only as it starts.
        revision = fingerprint(repr((variables(self._site), mounted)))
        template["metadata"].setdefault("annotations", {})[manifests.REVISION] = revision
        return item


def _once_accepted(change: Change, timeout: float = SECONDS_FOR_CERT_MANAGER) -> None:
    """For an object whose webhook is still starting."""

    def accepted() -> bool:
        try:
            change.apply()
        except KubernetesError as error:
            if error.status == 404 or error.status >= 500:
                raise NotYetError(error.message) from error
            raise
        return True

    wait_for(f"Kubernetes to accept {change.resource}", accepted, timeout=timeout, interval=1)
