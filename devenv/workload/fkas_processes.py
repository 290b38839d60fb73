"""FKAS in an embedded lab: two processes that take themselves to be in a pod."""

import os
from functools import cached_property, partial
from pathlib import Path

from devenv.backends.files import SECRET, File, absent, stamp
from devenv.backends.kube import Object
from devenv.backends.registry import Registry
from devenv.backends.services import Service
from devenv.engine.steps import Change, Confirm, Work
from devenv.errors import DevenvError, UsageError
from devenv.phases.controllers.versions import Versions
from devenv.phases.embedded import control_plane
from devenv.phases.embedded.controllers.tokens import TEN_YEARS
from devenv.phases.embedded.site import EmbeddedSite
from devenv.phases.provision.fkas import NAME, PORT, PROGRAMS, Fkas

SERVER = "fkas"
LOOPBACK = "127.0.0.1"


class FkasProcesses(Fkas):
    _site: EmbeddedSite

    def refuse(self) -> None:
        for name, binary in self._binaries.items():
            if binary and not (binary.is_file() and os.access(binary, os.X_OK)):
                raise UsageError(f"{_setting(name).upper()}={binary} is not an executable file")

    @property
    def _binaries(self) -> dict[str, Path | None]:
        return {name: getattr(self._site.settings, _setting(name)) for name in PROGRAMS}

    @property
    def _folder(self) -> Path:
        return self._site.layout.services / SERVER

    @property
    def _account_folder(self) -> Path:
        return self._folder / "secrets/kubernetes.io/serviceaccount"

    @cached_property
    def _image_root(self) -> Path:
        settings, versions = self._site.settings, Versions(self._site)
        registry = Registry(settings.devenv_cache_dir, settings.local_container_platform)
        digest = versions.resolve(settings.fkas_image, partial(registry.digest, settings.fkas_image))
        image = registry.unpacked(settings.fkas_image, digest)
        image.artifact.ensure()
        versions.record()
        return image.root

    def _running(self) -> Work:
        site = self._site
        if not (self._account_folder / "token").exists():
            yield Change("create", f"a token of the service account {NAME}", self._issue_token)
        authority = File(self._account_folder / "ca.crt", control_plane.authority_of(site).certificate.read_text())
        env = {
            "POD_IP": LOOPBACK,
            "KUBERNETES_SERVICE_HOST": LOOPBACK,
            "KUBERNETES_SERVICE_PORT": str(site.ports["kubernetes"]),
        }
        for name, binary in self._binaries.items():
            program = binary or self._image_root / PROGRAMS[name]
            # Only a new reconciler tells a new server of the machines that exist.
            inputs = [stamp(program), "" if name == SERVER else self._instance()]
            yield from site.services.running(
                Service(name, [program], env, [authority], inputs, mounts={"/run": self._folder})
            )
            if name == SERVER:
                yield Confirm(partial(site.services.wait, SERVER, "the fake API server", self._answers))

    def _stopped(self) -> Work:
        for name in reversed(PROGRAMS):
            yield from self._site.services.removed(name)
        yield from absent([self._folder])

    def _instance(self) -> str:
        return str(next((status.pid for status in self._site.services.statuses() if status.name == SERVER), ""))

    def _post(self, path: str, body: Object) -> Object:
        with self._site.http(f"http://{LOOPBACK}:{PORT}") as client:
            if (answer := client.post(path, json=body)).is_error:
                raise DevenvError(f"FKAS refused {path}: {answer.text.strip()}", hint="See `devenv logs fkas`.")
            return dict(answer.json())

    def _answers(self) -> bool:
        with self._site.http(f"http://{LOOPBACK}:{PORT}") as client:
            return bool(client.get("/"))

    def _issue_token(self) -> None:
        kubernetes = self._site.kubernetes
        path = f"{kubernetes.path('v1', 'ServiceAccount', self._site.settings.namespace)}/{NAME}/token"
        answer = kubernetes.request("POST", path, {"spec": {"expirationSeconds": TEN_YEARS}})
        File(self._account_folder / "token", answer["status"]["token"], SECRET).write()


def _setting(program: str) -> str:
    return f"{program.replace('-', '_')}_binary"
