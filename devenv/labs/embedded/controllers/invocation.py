"""A controller's arguments, environment and files: in the lab, or in the user's own shell."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends.files import SECRET, File, as_json
from devenv.backends.services import Service
from devenv.model.controllers import BMO, Controller
from devenv.model.controllers_manifest import Manifest
from devenv.phases.controllers.outside_a_pod import Ports, flags, run_script
from devenv.phases.controllers.programs import Executable

if TYPE_CHECKING:
    from devenv.phases.embedded.site import EmbeddedSite

FOLDER_IN_AN_IMAGE = Path("/devenv")


@dataclass(frozen=True)
class Invocation:
    site: "EmbeddedSite"
    controller: Controller
    manifest: Manifest
    executable: Executable
    folder: Path
    tuning: dict[str, str]

    def service(self, inputs: list[str]) -> Service:
        root, path = self.executable.root, self.executable.path
        folder = FOLDER_IN_AN_IMAGE if root else self.folder
        environment = self._environment(folder, self.site.lab.ironic_origin, is_inside=True)
        return Service(
            self.controller.name,
            [
                "/" / path.relative_to(root) if root else path,
                *self._arguments(folder, Ports.of(self.controller)),
            ],
            env={**self.executable.environment, **environment, "HOME": folder},
            files=list(self._ironic_files()) if self.controller is BMO else [],
            inputs=inputs,
            root_dir=root,
            mounts={str(folder): self.folder, "/proc": Path("/proc"), "/dev": Path("/dev")} if root else {},
        )

    def files_for_outside(self, ports: Ports) -> list[File]:
        """A script that runs it, and the same as data for an editor's debugger."""
        arguments = self._arguments(self.folder, ports)
        environment = self._environment(self.folder, self.site.endpoints()["ironic"], is_inside=False)
        document = {"program": str(self.executable.path), "args": arguments, "env": environment}
        return [
            run_script(self.folder, [self.executable.path, *arguments], environment),
            File(self.folder / "run.json", as_json(document), SECRET),
        ]

    def _arguments(self, folder: Path, ports: Ports) -> list[str]:
        return self.manifest.arguments(flags(self.controller, ports, folder))

    def _environment(self, folder: Path, ironic: str, *, is_inside: bool) -> dict[str, str]:
        ours = {"KUBECONFIG": str(folder / "kubeconfig"), "TMPDIR": str(folder / "tmp")}
        if self.controller is BMO:
            ours |= self._for_bmo(folder, ironic) | self.tuning
            if not (is_inside and self.executable.root):
                ours["PROVISIONER_PLUGIN_DIR"] = str(self.executable.plugins)
        return self.manifest.environment | ours

    def _for_bmo(self, folder: Path, ironic: str) -> dict[str, str]:
        settings = self.site.settings
        variables = {
            "IRONIC_ENDPOINT": f"{ironic}/v1/",
            "METAL3_AUTH_ROOT_DIR": str(folder / ("auth" if settings.ironic_basic_auth else "no-auth")),
            "DEPLOY_KERNEL_URL": settings.deploy_kernel_url,
            "DEPLOY_RAMDISK_URL": settings.deploy_ramdisk_url,
            "DEPLOY_ISO_URL": settings.deploy_iso_url,
            "IRONIC_CACERT_FILE": str(folder / "ironic-ca.crt"),
            "IRONIC_INSECURE": str(not self._can_verify(ironic)).lower(),
        }
        return {name: value for name, value in variables.items() if value}

    def _can_verify(self, ironic: str) -> bool:
        """A certificate that the user brought may lack its CA, or the loopback address."""
        from devenv.backends.certificates import KeyPair

        settings = self.site.settings
        pair = KeyPair(settings.ironic_cert_file, settings.ironic_key_file)
        is_covered = ironic == self.site.lab.ironic_origin or (bool(pair.pem) and pair.covers("127.0.0.1"))
        return settings.ironic_cacert_file.exists() and is_covered

    def _ironic_files(self) -> Iterator[File]:
        settings, credentials = self.site.settings, self.site.credentials
        if settings.ironic_basic_auth:
            yield File(self.folder / "auth/ironic/username", credentials.username, SECRET)
            yield File(self.folder / "auth/ironic/password", credentials.password, SECRET)
        if settings.ironic_cacert_file.exists():
            yield File(self.folder / "ironic-ca.crt", settings.ironic_cacert_file.read_text())
