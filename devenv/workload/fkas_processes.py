"""FKAS in an embedded lab: two processes that take themselves to be in a pod."""

import os
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import go
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.files import SECRET, File, ensure_absent, stamp
from devenv.backends.kube import MERGE_PATCH, KubernetesError, Object
from devenv.backends.registry import Registry
from devenv.backends.services import Service
from devenv.components.controllers.sources import Source
from devenv.components.versions import Versions
from devenv.core import Assembly
from devenv.engine import Change, Wait, Work
from devenv.errors import DevenvError, UsageError
from devenv.labs.embedded.control_plane import ApiServer, authority_of
from devenv.model.cluster_names import ClusterName
from devenv.model.controllers import CAPM3
from devenv.workload.fkas import LOOPBACK, NAME, PORT, PROGRAMS, Fkas

SERVER = "fkas"
FOLDER = "hack/fake-apiserver"
PACKAGES = {name: f"cmd/metal3-{name}" for name in PROGRAMS}
ORIGIN = f"http://{LOOPBACK}:{PORT}"


class FkasProcesses(Fkas):
    def __init__(self, assembly: Assembly, management: ApiServer) -> None:
        super().__init__(assembly, management.services)
        self._management, self._services = management, management.services

    def validate(self, cluster: ClusterName) -> None:
        for name, binary in self._binaries.items():
            if binary and not (binary.is_file() and os.access(binary, os.X_OK)):
                raise UsageError(f"{_setting(name).upper()}={binary} is not an executable file")

    @property
    def _binaries(self) -> dict[str, Path | None]:
        return {name: getattr(self.settings, _setting(name)) for name in PROGRAMS}

    @property
    def _folder(self) -> Path:
        return self.layout.services / SERVER

    @property
    def _account_folder(self) -> Path:
        return self._folder / "secrets/kubernetes.io/serviceaccount"

    @cached_property
    def _source(self) -> Path | None:
        """A lab that builds CAPM3 builds the FKAS that comes with it, as CAPM3's own tests do."""
        source = Source(self.assembly.context, CAPM3)
        is_built = source.kind != "release" and not source.binary and "FKAS_IMAGE" not in self.settings.given
        folder = source.checkout.folder / FOLDER if is_built and source.checkout else None
        return folder if folder and all((folder / package).is_dir() for package in PACKAGES.values()) else None

    def _built(self, name: str, source: Path) -> Artifact:
        """Only once for each go.mod, since a new program would lose the clusters."""
        key = fingerprint(str(source), (source / "go.mod").read_text())
        folder = self.settings.devenv_cache_dir / "builds" / f"{name}-{key}"
        return Artifact(name, folder, lambda draft: go.build(source / PACKAGES[name], draft / name))

    @cached_property
    def _image_root(self) -> Path:
        settings, versions = self.settings, Versions(self.assembly.context)
        registry = Registry(settings.devenv_cache_dir, settings.local_container_platform)
        digest = versions.resolve(settings.fkas_image, partial(registry.digest, settings.fkas_image))
        image = registry.unpacked(settings.fkas_image, digest)
        image.artifact.ensure()
        versions.record(settings.fkas_image)
        return image.root

    def _ensure_running(self) -> Work:
        issuer = File(self._folder / "issuer", str(self._management.port))
        if not (self._account_folder / "token").exists() or any(issuer.changes()):
            yield Change("create", f"a token of the service account {NAME}", partial(self._issue_token, issuer))
        authority = File(self._account_folder / "ca.crt", authority_of(self.layout).certificate.read_text())
        env = {
            "POD_IP": LOOPBACK,
            "KUBERNETES_SERVICE_HOST": LOOPBACK,
            "KUBERNETES_SERVICE_PORT": str(self._management.port),
        }
        for name, program in self._binaries.items():
            if not program and self._source:
                if not (build := self._built(name, self._source)).ready:
                    yield Change("create", f"a build of {name}", build.ensure)
                program = build.path / name
            program = program or self._image_root / PROGRAMS[name]
            # Only a new reconciler tells a new server of the machines that exist.
            inputs = [stamp(program), "" if name == SERVER else self._instance()]
            service = Service(name, [program], env, [authority], inputs, mounts={"/run": self._folder})
            yield from self._services.ensure_running(service)
            if name == SERVER:
                yield Wait(self._services.wait, name, "the fake API server", partial(self.transport.ask, "GET", ORIGIN))

    def _ensure_stopped(self) -> Work:
        for name in reversed(PROGRAMS):
            yield from self._services.ensure_removed(name)
        yield from ensure_absent([self._folder])

    def _instance(self) -> str:
        return str(next((status.pid for status in self._services.statuses() if status.name == SERVER), ""))

    def _send(self, method: str, path: str, body: Object) -> Object:
        if (answer := self.transport.ask(method, ORIGIN + path, json=body)).is_error:
            raise DevenvError(f"FKAS refused {path}: {answer.text.strip()}", hint="See `devenv logs fkas`.")
        return dict(answer.json()) if answer.content else {}

    def ask_cluster(self, port: int, method: str, path: str, body: Object | None = None) -> Object:
        answer = self.transport.ask(
            method, f"https://{LOOPBACK}:{port}{path}", json=body, headers=MERGE_PATCH if body else {}
        )
        if answer.is_error:
            raise KubernetesError(f"{method} {path}", answer.status_code, answer.content)
        return dict(answer.json())

    def _issue_token(self, issuer: File) -> None:
        token = self.kubernetes.new_token(self.settings.namespace, NAME)
        File(self._account_folder / "token", token, SECRET).write()
        issuer.write()  # A pivot leads to another API server, which does not know the token.


def _setting(program: str) -> str:
    return f"{program.replace('-', '_')}_binary"
