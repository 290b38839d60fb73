"""The Bare Metal Operator's own manifest, with an overlay that leads it to the lab's Ironic."""

import json
from dataclasses import dataclass
from functools import partial

from devenv.backends.cache import fingerprint
from devenv.backends.kube import Object, patiently, reference, secret
from devenv.components.controllers.process import bmo_variables
from devenv.components.enrollment import manifests
from devenv.core import InContext
from devenv.engine import Change, Work, planned
from devenv.labs.host.clusters.base import Cluster
from devenv.labs.host.controllers import installing
from devenv.labs.host.controllers.pod import Pod
from devenv.model import hosts
from devenv.model.controllers_manifest import Manifest, for_clusterctl

PREFIX = "baremetal-operator-"
METRICS_PORT = 8443
FILES = "/opt/metal3"


@dataclass
class Operator(InContext):
    cluster: Cluster
    pod: Pod

    @property
    def manifest(self) -> Manifest:
        """Under NAMEPREFIX. The namespace, which the parser has set, may begin with the same words."""
        settings = self.settings
        pieces = json.dumps(self.pod.manifest.objects).split(settings.ironic_namespace)
        text = settings.ironic_namespace.join(piece.replace(PREFIX, f"{settings.nameprefix}-") for piece in pieces)
        return Manifest(json.loads(text))

    def ensure_applied(self) -> Work:
        if not self.pod.parsed.is_fetched:
            yield planned("the Bare Metal Operator")
            return
        manifest = self.manifest
        more = [secret(name, content, namespace=manifest.namespace) for (name, _), content in self._secrets().items()]
        yield from installing.ensure_installed(self.cluster.kubernetes, manifest, more, self._overlaid)

    def wait_for_webhook(self) -> None:
        """It may refuse connections just after its pod is ready."""
        host = reference(hosts.HOST_API, "BareMetalHost", "devenv-probe", self.settings.ironic_namespace)
        attempt = partial(self.cluster.kubernetes.apply, host | {"spec": {"online": False}}, dry_run=True)
        patiently(Change("create", "a host", attempt), installing.WEBHOOK_STARTS, 120).apply()

    @property
    def _variables(self) -> dict[str, str]:
        return bmo_variables(self.settings, self.settings.ironic_url, self.settings.variables)

    def _secrets(self) -> dict[tuple[str, str], dict[str, str]]:
        """Their contents, by their names and their folders under FILES."""
        settings, found = self.settings, {}
        if settings.ironic_basic_auth:
            account = {"username": self.credentials.username, "password": self.credentials.password}
            found["ironic-credentials", "auth/ironic"] = account
        if settings.ironic_tls_setup and settings.ironic_cacert_file.exists():
            found["ironic-cacert", "certs/ca"] = {"tls.crt": settings.ironic_cacert_file.read_text()}
        return found

    def _overlaid(self, item: Object) -> Object:
        if item["kind"] == "ConfigMap" and item["metadata"]["name"].startswith("ironic"):
            return item | {"data": self._variables}
        return self._deployment(self.pod.deployed(item)) if item["kind"] == "Deployment" else for_clusterctl(item)

    def _deployment(self, item: Object) -> Object:
        template, mounted = item["spec"]["template"], self._secrets()
        container = template["spec"]["containers"][0]
        if not self.cluster.pods_reach_ironic():
            _onto_the_nodes_network(item)
        for name, place in mounted:
            template["spec"].setdefault("volumes", []).append({"name": name, "secret": {"secretName": name}})
            mount = {"name": name, "mountPath": f"{FILES}/{place}", "readOnly": True}
            container.setdefault("volumeMounts", []).append(mount)
        # It reads these only as it starts.
        revision = fingerprint(repr((self._variables, mounted)))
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
