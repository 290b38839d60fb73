"""A controller that runs as a plain process: as a service of the lab, or in the user's own shell."""

import contextlib
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from devenv.backends import commands
from devenv.backends.files import SECRET, File, as_json, ensure_absent, ensure_written
from devenv.backends.services import Service, Services
from devenv.components.controllers.programs import Executable
from devenv.config import Settings
from devenv.core import InContext, Transport
from devenv.engine import Change, NotYetError, Wait, Work, scope
from devenv.errors import UsageError
from devenv.model.controllers import BMO, BMO_TUNING, CERTIFICATES, Controller, Ports
from devenv.model.controllers_manifest import Manifest

FOLDER_IN_AN_IMAGE = Path("/devenv")
# How Go's flag package, and pflag, begin a complaint.
REFUSAL = re.compile(
    r"^\s*((?:unknown (?:shorthand )?flag|flag (?:provided|needs)|invalid \w+ |bad flag).*)", re.MULTILINE
)


def is_ready(transport: Transport, controller: Controller, ready_path: str) -> bool:
    if not (answer := transport.ask("GET", f"http://127.0.0.1:{Ports.of(controller).health}{ready_path}")).is_success:
        raise NotYetError(f"{ready_path} answers {answer.status_code}")
    return True


def bmo_variables(settings: Settings, ironic_url: str, tuning: Mapping[str, str]) -> dict[str, str]:
    """What leads BMO to the lab's Ironic. Of `tuning`, only the names in BMO_TUNING count."""
    variables = {
        "IRONIC_ENDPOINT": ironic_url,
        "DEPLOY_KERNEL_URL": settings.deploy_kernel_url,
        "DEPLOY_RAMDISK_URL": settings.deploy_ramdisk_url,
        "DEPLOY_ISO_URL": settings.deploy_iso_url,
        **{name: tuning.get(name) for name in BMO_TUNING},
    }
    return {name: value for name, value in variables.items() if value}


def ensure_no_handover(folder: Path) -> Work:
    """For a controller that the lab runs again, after `reload --stop`."""
    return ensure_absent([folder / "run", folder / "run.json"])


@dataclass
class Process(InContext):
    """The lab puts the controller's `kubeconfig`, and the webhook's certificate under CERTIFICATES, in `folder`."""

    controller: Controller
    manifest: Manifest
    executable: Executable
    tuning: Mapping[str, str]

    @property
    def folder(self) -> Path:
        return self.layout.controller(self.controller.name)

    def service(self, ironic_url: str, files: list[File], inputs: list[str]) -> Service:
        root, path = self.executable.root, self.executable.path
        folder = FOLDER_IN_AN_IMAGE if root else self.folder
        environment = self._environment(folder, ironic_url, is_in_image=bool(root))
        return Service(
            self.controller.name,
            ["/" / path.relative_to(root) if root else path, *self._arguments(folder, Ports.of(self.controller))],
            env={**self.executable.environment, **environment, "HOME": folder},
            files=[*files, *(self._ironic_files() if self.controller is BMO else ())],
            inputs=inputs,
            root_dir=root,
            mounts={str(folder): self.folder, "/proc": Path("/proc"), "/dev": Path("/dev")} if root else {},
        )

    def ensure_running(self, services: Services, service: Service, *, anew: bool = False) -> Work:
        """The old process goes only when the program has accepted the user's flags."""
        restart = Change("update", f"service {service.name}", partial(services.restart, service))
        changes = [*ensure_written(service.files), restart] if anew else list(services.ensure_running(service))
        if changes:
            yield Wait(self._require_known_flags)
        yield from changes

    def _require_known_flags(self) -> None:
        """Flags are read from left to right, so the program complains before it comes to --help."""
        if not (flags := self.controller.users_arguments(self.settings)):
            return
        try:
            with contextlib.suppress(OSError):  # An image's program may run only in that image.
                commands.run([self.executable.path, *flags, "--help"], timeout=60)
        except commands.CommandError as error:
            if refusal := REFUSAL.search(error.output):
                raise UsageError(
                    f"{self.controller.name} refuses {self.controller.arguments_setting}: {refusal[1]}",
                    hint=f"Its process was left as it is. `{self.executable.path} --help` lists its flags.",
                ) from error

    def ensure_handed_over(self, services: Services, ironic_url: str, ports: Ports) -> Work:
        """Stop the service, and leave a script that runs the controller, with the same as data for a debugger."""
        program, arguments = str(self.executable.path), self._arguments(self.folder, ports)
        environment = self._environment(self.folder, ironic_url, is_in_image=False)
        lines = [
            "#!/bin/sh",
            "# Runs the controller against the lab. Arguments replace the program: run dlv debug . --",
            *(f"export {shlex.quote(f'{name}={value}')}" for name, value in environment.items()),
            f'[ "$#" -gt 0 ] || set -- {shlex.quote(program)}',
            f'exec "$@" {shlex.join(arguments)}\n',
        ]
        script = File(self.folder / "run", "\n".join(lines), 0o700)
        command = {"program": program, "args": arguments, "env": environment}
        data = File(self.folder / "run.json", as_json(command), SECRET)
        yield from ensure_written([script, data])
        yield from services.ensure_removed(self.controller.name)
        scope.notice(f"run it yourself with {script.path}; {data.path.name} beside it has the same for a debugger")

    def _arguments(self, folder: Path, ports: Ports) -> list[str]:
        flags = {"webhook-port": str(ports.webhook), "health-addr": f"127.0.0.1:{ports.health}"}
        metrics = f"127.0.0.1:{ports.metrics}"
        if self.controller is BMO:
            flags |= {"metrics-addr": metrics}
        else:
            flags |= {"diagnostics-address": metrics, "webhook-cert-dir": str(folder / CERTIFICATES)}
        return [*self.manifest.arguments(flags), *self.controller.users_arguments(self.settings)]

    def _environment(self, folder: Path, ironic_url: str, *, is_in_image: bool) -> dict[str, str]:
        ours = {"KUBECONFIG": str(folder / "kubeconfig"), "TMPDIR": str(folder / "tmp")}
        if self.controller is BMO:
            ours |= bmo_variables(self.settings, ironic_url, self.tuning) | {
                "METAL3_AUTH_ROOT_DIR": str(folder / ("auth" if self.settings.ironic_basic_auth else "no-auth")),
                "IRONIC_CACERT_FILE": str(folder / "ironic-ca.crt"),
                "IRONIC_INSECURE": str(not self._can_verify(ironic_url)).lower(),
            }
            if not is_in_image:
                ours["PROVISIONER_PLUGIN_DIR"] = str(self.executable.plugins)
        return self.manifest.environment | ours

    def _can_verify(self, ironic_url: str) -> bool:
        """A certificate that the user brought may lack its CA, or the loopback address."""
        pair = self.credentials.certificate
        is_covered = urlsplit(ironic_url).hostname != "127.0.0.1" or (bool(pair.pem) and pair.covers("127.0.0.1"))
        return self.settings.ironic_cacert_file.exists() and is_covered

    def _ironic_files(self) -> Iterator[File]:
        if self.settings.ironic_basic_auth:
            yield File(self.folder / "auth/ironic/username", self.credentials.username, SECRET)
            yield File(self.folder / "auth/ironic/password", self.credentials.password, SECRET)
        if self.settings.ironic_cacert_file.exists():
            yield File(self.folder / "ironic-ca.crt", self.settings.ironic_cacert_file.read_text())
