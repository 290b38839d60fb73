"""A controller as a process on the host, in place of its pod. Its Service leads to the process."""

import base64
from dataclasses import dataclass, replace
from functools import cached_property, partial

from devenv.backends.files import SECRET, File
from devenv.backends.kube import Kubernetes, Object, by_name
from devenv.backends.services import Service, Services
from devenv.components.controllers.process import Process, ensure_no_handover, is_ready
from devenv.components.controllers.programs import Build
from devenv.core import InContext, Transport
from devenv.engine import Wait, Work, wait_for
from devenv.labs.host.controllers.pod import Pod
from devenv.model.controllers import CERTIFICATES, Ports
from devenv.model.controllers_manifest import Manifest

SLICES = "discovery.k8s.io/v1", "EndpointSlice"


@dataclass
class LocalProcess(InContext):
    transport: Transport
    services: Services
    kubernetes: Kubernetes
    pod: Pod

    @cached_property
    def program(self) -> Build:
        return Build(self.pod.source)

    def ensure_running(self, manifest: Manifest) -> Work:
        yield Wait(wait_for, "its certificate", partial(self._certificate, manifest), timeout=300)
        yield from self.kubernetes.ensure_applied([self._endpoints(manifest)])
        yield from ensure_no_handover(self.layout.controller(self.pod.name))
        yield from self._process(manifest).ensure_running(self.services, self._service(manifest))
        answers = partial(is_ready, self.transport, self.pod.controller, manifest.ready_path)
        yield Wait(self.services.wait, self.pod.name, self.pod.name, answers)

    def ensure_handed_over(self, manifest: Manifest) -> Work:
        """On the same ports, so that the Service leads to the user's process."""
        ports = Ports.of(self.pod.controller)
        return self._process(manifest).ensure_handed_over(self.services, self.settings.ironic_url, ports)

    def ensure_removed(self, manifest: Manifest) -> Work:
        """For a controller that is to run as a pod again."""
        yield from self.services.ensure_removed(self.pod.name)
        if found := by_name(self.kubernetes.present(*SLICES, manifest.namespace)).get(self._slice_name):
            yield self.kubernetes.deletion(found)

    @property
    def _slice_name(self) -> str:
        return f"devenv-{self.pod.name}"

    def _certificate(self, manifest: Manifest) -> dict[str, str]:
        name = manifest.of_kind("Certificate")[0]["spec"]["secretName"]
        secret = by_name(self.kubernetes.present("v1", "Secret", manifest.namespace, whole=True)).get(name, {})
        return {key: base64.b64decode(value).decode() for key, value in secret.get("data", {}).items()}

    def _endpoints(self, manifest: Manifest) -> Object:
        settings = self.settings
        service = next(item for item in manifest.of_kind("Service") if "webhook" in item["metadata"]["name"])
        # A cluster of both families gives its Services IPv4 addresses.
        candidates = self.pod.catalog.address, settings.bare_metal_provisioner_ip
        address = min(candidates, key=lambda candidate: candidate.version)
        labels = {
            "kubernetes.io/service-name": service["metadata"]["name"],
            "endpointslice.kubernetes.io/managed-by": "devenv",
        }
        port = {"name": service["spec"]["ports"][0].get("name", ""), "port": Ports.of(self.pod.controller).webhook}
        return {
            "apiVersion": SLICES[0],
            "kind": SLICES[1],
            "metadata": {"name": self._slice_name, "namespace": manifest.namespace, "labels": labels},
            "addressType": f"IPv{address.version}",
            "endpoints": [{"addresses": [str(address)]}],
            "ports": [port],
        }

    def _process(self, manifest: Manifest) -> Process:
        executable = self.program.executable(manifest.command)
        return Process(self.context, self.pod.controller, manifest, executable, self.settings.variables)

    def _service(self, manifest: Manifest) -> Service:
        process, kubeconfig = self._process(manifest), self.layout.kubeconfig
        texts = {f"{CERTIFICATES}/{name}": text for name, text in self._certificate(manifest).items()}
        texts["kubeconfig"] = kubeconfig.read_text() if kubeconfig.exists() else ""
        files = [File(process.folder / name, text, SECRET) for name, text in texts.items()]
        return replace(process.service(self.settings.ironic_url, files, [self.program.revision]), on_host_network=True)
