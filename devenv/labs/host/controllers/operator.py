"""The Bare Metal Operator's own manifest, with an overlay that leads it to the lab's Ironic."""

import json
from functools import partial
from typing import TYPE_CHECKING

from devenv.backends.cache import fingerprint
from devenv.backends.kube import Object, patiently, secret
from devenv.engine.steps import Change, Work, planned
from devenv.model import hosts
from devenv.model.controllers import BMO_TUNING
from devenv.model.controllers_manifest import Manifest
from devenv.phases import manifests
from devenv.phases.host.controllers import installing
from devenv.phases.host.controllers.pod import Pod

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

PREFIX = "baremetal-operator-"
METRICS_PORT = 8443
FILES = "/opt/metal3"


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
            yield planned("the Bare Metal Operator")
            return
        manifest = self.manifest
        more = [
            secret(name, content, namespace=manifest.namespace) for (name, _), content in secrets(self._site).items()
        ]
        yield from installing.installed(self._site, manifest, more, self._overlaid)

    def wait_for_webhook(self) -> None:
        """It may refuse connections just after its pod is ready."""
        metadata = {"name": "devenv-probe", "namespace": self._site.settings.ironic_namespace}
        host = {"apiVersion": hosts.HOST_API, "kind": "BareMetalHost", "metadata": metadata, "spec": {"online": False}}
        attempt = partial(self._site.kubernetes.apply, host, dry_run=True)
        patiently(Change("create", "a host", attempt), installing.WEBHOOK_STARTS, 120).apply()

    def _overlaid(self, item: Object) -> Object:
        if item["kind"] == "ConfigMap" and item["metadata"]["name"].startswith("ironic"):
            return item | {"data": variables(self._site)}
        return self._deployment(self._pod.deployed(item)) if item["kind"] == "Deployment" else item

    def _deployment(self, item: Object) -> Object:
        template, mounted = item["spec"]["template"], secrets(self._site)
        container = template["spec"]["containers"][0]
        if not self._site.cluster.pods_reach_ironic():
            _onto_the_nodes_network(item)
        for name, place in mounted:
            template["spec"].setdefault("volumes", []).append({"name": name, "secret": {"secretName": name}})
            mount = {"name": name, "mountPath": f"{FILES}/{place}", "readOnly": True}
            container.setdefault("volumeMounts", []).append(mount)
        # It reads these only as it starts.
        revision = fingerprint(repr((variables(self._site), mounted)))
        template["metadata"].setdefault("annotations", {})[manifests.REVISION] = revision
        return item


def _onto_the_nodes_network(deployment: Object) -> None:
    """Its ports become the node's: minikube's API has the one for metrics, and two replicas cannot share the others."""
    pod = deployment["spec"]["template"]["spec"]
    container = pod["containers"][0]
    pod["hostNetwork"] = True
    container["args"] = [*container.get("args", []), "--metrics-addr=0"]
    container["ports"] = [port for port in container.get("ports", []) if port["containerPort"] != METRICS_PORT]
    deployment["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
