"""A controller as a process on the host, in place of its pod. Its Service leads to the process."""

import base64
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from devenv.backends.files import SECRET, File
from devenv.backends.kube import Object
from devenv.backends.services import Service
from devenv.engine import scope
from devenv.engine.steps import Confirm, Work
from devenv.engine.waiting import wait_for
from devenv.model.controllers import BMO, CERTIFICATES
from devenv.model.controllers_manifest import Manifest
from devenv.phases.controllers.outside_a_pod import Ports, flags, run_script
from devenv.phases.controllers.programs import Build
from devenv.phases.host.controllers import operator
from devenv.phases.host.controllers.pod import Pod
from devenv.phases.manifests import deletion

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

SLICES = "discovery.k8s.io/v1", "EndpointSlice"


class LocalProcess:
    def __init__(self, site: "HostSite", pod: Pod) -> None:
        self._site, self._pod, self._ports = site, pod, Ports.of(pod.controller)
        self._folder = site.layout.services / "controllers" / pod.name
        self.program = Build(site, pod.source)

    def running(self, manifest: Manifest) -> Work:
        site = self._site
        yield Confirm(partial(wait_for, "its certificate", partial(self._certificate, manifest), timeout=300))
        yield from site.kubernetes.applied([self._endpoints(manifest)])
        yield from site.services.running(self._service(manifest))
        yield Confirm(partial(site.services.wait, self._pod.name, self._pod.name, partial(self._is_ready, manifest)))

    def stopped(self, manifest: Manifest) -> Work:
        """Leaves a script with which the user runs it instead."""
        service = self._service(manifest)
        script = run_script(self._folder, service.argv, service.env)
        yield from (*self._site.services.removed(self._pod.name), *script.changes())
        yield Confirm(partial(scope.notice, f"{script.path} runs it; its arguments replace the program"))

    def withdrawn(self, manifest: Manifest) -> Work:
        """For a controller that is to run as a pod again."""
        yield from self._site.services.removed(self._pod.name)
        for item in self._site.kubernetes.present(*SLICES, manifest.namespace):
            if item["metadata"]["name"] == self._slice_name:
                yield deletion(self._site, item)

    @property
    def _slice_name(self) -> str:
        return f"devenv-{self._pod.name}"

    def _certificate(self, manifest: Manifest) -> dict[str, str]:
        name = manifest.of_kind("Certificate")[0]["spec"]["secretName"]
        if name not in (
            item["metadata"]["name"] for item in self._site.kubernetes.present("v1", "Secret", manifest.namespace)
        ):
            return {}
        secret = self._site.kubernetes.get("v1", "Secret", name, manifest.namespace) or {}
        return {key: base64.b64decode(value).decode() for key, value in secret.get("data", {}).items()}

    def _endpoints(self, manifest: Manifest) -> Object:
        settings = self._site.settings
        service = next(item for item in manifest.of_kind("Service") if "webhook" in item["metadata"]["name"])
        # A cluster of both families gives its Services IPv4 addresses.
        candidates = self._site.images_in_use.address, settings.bare_metal_provisioner_ip
        address = min(candidates, key=lambda candidate: candidate.version)
        labels = {
            "kubernetes.io/service-name": service["metadata"]["name"],
            "endpointslice.kubernetes.io/managed-by": "devenv",
        }
        return {
            "apiVersion": SLICES[0],
            "kind": SLICES[1],
            "metadata": {"name": self._slice_name, "namespace": manifest.namespace, "labels": labels},
            "addressType": f"IPv{address.version}",
            "endpoints": [{"addresses": [str(address)]}],
            "ports": [{"name": service["spec"]["ports"][0].get("name", ""), "port": self._ports.webhook}],
        }

    def _files(self, manifest: Manifest) -> Iterator[File]:
        contents = {CERTIFICATES: self._certificate(manifest)}
        if self._pod.controller is BMO:
            contents |= {place: content for (_, place), content in operator.secrets(self._site).items()}
        for place, content in contents.items():
            yield from (File(self._folder / place / name, text, SECRET) for name, text in content.items())

    def _service(self, manifest: Manifest) -> Service:
        site, folder = self._site, self._folder
        executable = self.program.executable(manifest.command)
        env = {"KUBECONFIG": str(site.kubeconfig), "TMPDIR": str(folder / "tmp"), "HOME": str(folder)}
        if self._pod.controller is BMO:
            env |= operator.variables(site) | {
                "METAL3_AUTH_ROOT_DIR": str(folder / ("auth" if site.settings.ironic_basic_auth else "no-auth")),
                "IRONIC_CACERT_FILE": str(folder / "certs/ca/tls.crt"),
                "PROVISIONER_PLUGIN_DIR": str(executable.plugins),
            }
        argv = [str(executable.path), *manifest.arguments(flags(self._pod.controller, self._ports, folder))]
        files, inputs = list(self._files(manifest)), [self.program.revision]
        return Service(self._pod.name, argv, manifest.environment | env, files, inputs, on_host_network=True)

    def _is_ready(self, manifest: Manifest) -> bool:
        with self._site.http(f"http://127.0.0.1:{self._ports.health}") as client:
            return client.get(manifest.ready_path).is_success
