"""Ironic as a process, with the file servers from which its nodes boot."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from devenv.backends.cache import Artifact
from devenv.backends.code_copy import CodeCopy
from devenv.backends.commands import SYSTEM_PATH, Argv
from devenv.backends.files import SECRET, File, ensure_folder, ensure_written
from devenv.backends.ironic_api import IronicApi
from devenv.backends.ironic_environment import EMPTY_DATABASE, NEWER_CODE, ironic_environment
from devenv.backends.python_checkout import PythonCheckout
from devenv.backends.services import Service, Services
from devenv.backends.templates import render
from devenv.components import prepare
from devenv.config.values import MAX_NODES
from devenv.core import Part, Probe, Steps, Transport
from devenv.core.credentials import ramdisk_ssh_key
from devenv.core.parts import IRONIC_IS_READY
from devenv.engine import Change, Record, Step, Wait, Work, graph, scope
from devenv.errors import DevenvError, UsageError
from devenv.labs.embedded import ironic_options
from devenv.labs.embedded.namespaces import Namespaces
from devenv.model.lab import LabSpec
from devenv.resources import TEMPLATES

DATABASE = "ironic.sqlite"
LAUNCHER = TEMPLATES / "ironic_launcher.py"
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
# Page table isolation makes QEMU flush its TLB at each system call, and random addresses make it translate each
# program's libraries anew.
FOR_EMULATION = "mitigations=off norandmaps init_on_alloc=0 apparmor=0 audit=0 nowatchdog"
MKISOFS = TEMPLATES / "mkisofs.sh"


def folder(lab: LabSpec) -> Path:
    return lab.layout.services / "ironic"


def tftp_root(lab: LabSpec) -> Path:
    return lab.layout.services / "tftp"


def _kernel_arguments(lab: LabSpec) -> str:
    arguments = ["ipa-insecure=1", lab.settings.ironic_kernel_params]
    if lab.agent == "small":
        # Under emulation the console and the self-tests are slow, and a busy host fails the timer check.
        arguments.insert(0, "quiet cryptomgr.notests no_timer_check")
        if lab.domain_type == "qemu":
            arguments.insert(1, FOR_EMULATION)
    elif key := ramdisk_ssh_key(lab.settings):
        arguments.append(f'sshkey="{key}"')
    return " ".join(arguments)


def serves(transport: Transport, origin: str) -> bool:
    return transport.ask("HEAD", f"{origin}/images/").is_success


def _config_option(path: Path) -> str:
    """Relative to the folder that Ironic runs in, since it would expand a $ in the whole path."""
    return f"--config-file=./{path.name}"


@dataclass
class EmbeddedIronic(Part):
    transport: Transport
    services: Services
    namespaces: Namespaces
    api: IronicApi

    @cached_property
    def environment(self) -> Artifact:
        """Ironic's Python environment, with the BMC emulators if there are VMs."""
        settings = self.settings
        wanted = ironic_environment(
            settings.devenv_cache_dir,
            version=settings.ironic_version,
            source=settings.ironic_source,
            sushy_source=settings.sushy_source,
            emulators=self.lab.has_vms,
        )
        if self.context.keeps_code and (python := self.services.program_of("ironic")):
            running = replace(wanted, path=python.parent.parent)
            return running if running.ready else wanted
        return wanted

    @cached_property
    def _code(self) -> CodeCopy | None:
        folders = {"ironic": self.settings.ironic_source, "sushy": self.settings.sushy_source}
        checkouts = {package: PythonCheckout(path) for package, path in folders.items() if path}
        return CodeCopy(folder(self.lab) / "code", checkouts) if checkouts else None

    def revision(self) -> str:
        if not self._code:
            raise UsageError(
                "the lab's Ironic is a release, and so has no edits to load",
                hint="Set IRONIC_SOURCE to your checkout and run `devenv up`, or run `devenv restart ironic`.",
            )
        return f"{self.environment.path.name} {self._code.revision}"

    def reload(self, steps: Sequence[Step]) -> list[Step]:
        self.revision()
        if not (self.services.sandbox.running and self._origin_of_database().path.exists()):
            raise DevenvError(f"Ironic has not been started in lab {self.lab.name}", hint="Run `devenv up`.")
        ours = graph.part_of(steps, lambda step: step.name in (Steps.IRONIC_ENVIRONMENT, Steps.IRONIC))
        return [
            replace(one, work=partial(self._ironic, anew=True)) if one.name == Steps.IRONIC else one for one in ours
        ]

    def inner_variables(self) -> dict[str, str]:
        has_checkout = self.settings.ironic_source or self.settings.sushy_source
        return {NEWER_CODE: str(folder(self.lab) / "code")} if has_checkout else {}

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step(Steps.IRONIC_ENVIRONMENT, [self.environment])
        hosts = [str(self.lab.ironic_address), *LOOPBACK_NAMES]
        yield Step(Steps.CREDENTIALS, "launch", partial(self.credentials.ensure_saved, hosts), (Steps.FOLDER,))
        yield Step("file-servers", "configure", self._file_servers, (Steps.LINKS,))
        needs = Steps.IRONIC_ENVIRONMENT, Steps.CREDENTIALS, Steps.LINKS, "file-servers"
        yield Step(Steps.IRONIC, "launch", self._ironic, needs)
        yield Step("clouds.yaml", "launch", self._clouds, (Steps.CREDENTIALS, Steps.PORT_FORWARDER))

    def files(self) -> Iterator[File]:
        lab = self.lab
        text = render(
            "ironic.conf",
            lab=lab,
            folder=folder(lab),
            database=DATABASE,
            grub_template=TEMPLATES / "grub.cfg",
            tftp_root=tftp_root(lab),
            htpasswd=self.credentials.htpasswd.path,
            kernel_arguments=_kernel_arguments(lab),
        )
        yield File(folder(lab) / "ironic.conf", text)
        if not lab.has_vms:
            debugs = ironic_options.asks_for_debug(self._users_text, self.settings.ironic_options)
            has_ipmitool = shutil.which("ipmitool", path=SYSTEM_PATH) is not None
            text = render("ironic-fake.conf", lab=lab, most_nodes=MAX_NODES, debugs=debugs, has_ipmitool=has_ipmitool)
            yield File(folder(lab) / "ironic-fake.conf", text)

    def probes(self) -> Iterator[Probe]:
        lab, answers, through = self.lab, self.transport.answers, self.transport.through
        yield Probe("ironic", answers(f"{lab.ironic_origin}/"), through, IRONIC_IS_READY)
        yield Probe("image-server", answers(f"{lab.image_server}/"), through)
        yield Probe("boot-server", answers(f"{lab.boot_server}/"), through)

    def notices(self) -> Iterator[str]:
        yield from self._options.verdict.notices if self._had_parser else ()

    def validate(self) -> None:
        if self._had_parser:
            self._options.verdict.require_sound()

    def warnings(self) -> Iterator[str]:
        made_by = self._origin_of_database() if self._code else None
        if self._code and made_by and made_by.path.exists() and any([*made_by.changes(), *self._code.ensure_current()]):
            yield "Ironic's or sushy's checkout has changed since Ironic started: run `devenv reload ironic`"

    @cached_property
    def _users_text(self) -> str:
        """Read once, so that Ironic gets what was checked."""
        return ironic_options.read(path) if (path := self.settings.devenv_ironic_config) else ""

    @cached_property
    def _options(self) -> ironic_options.Options:
        ours, users = [file.text for file in self.files()], self._users_text
        record = folder(self.lab) / "options.checked"
        variables, checkout = self.settings.ironic_options, self.settings.ironic_source
        return ironic_options.Options(self.environment.path, ours, users, variables, record, checkout)

    @cached_property
    def _had_parser(self) -> bool:
        """Whether Ironic was installed when the command began, so that the options are checked before any change."""
        return self.environment.ready

    def _check_options(self) -> None:
        if not self._had_parser:
            for notice in self._options.verdict.notices:
                scope.notice(notice)
        self._options.verdict.require_sound()

    def _file_servers(self) -> Work:
        lab, settings = self.lab, self.settings
        servers = {
            "image-server": (lab.image_server, settings.bare_metal_provisioner_ip, 80),
            "boot-server": (lab.boot_server, lab.ironic_address, settings.http_port),
        }
        for name, (_, address, port) in servers.items():
            argv: Argv = [sys.executable, "-I", TEMPLATES / "file_server.py", lab.layout.html, str(address), str(port)]
            yield from self.services.ensure_running(Service(name, argv))
        for name, (origin, _, _) in servers.items():
            yield Wait(self.services.wait, name, origin, partial(serves, self.transport, origin))

    def _ironic(self, *, anew: bool = False) -> Work:
        settings, home, environment = self.settings, folder(self.lab), self.environment.path
        yield Wait(self._check_options)
        yield from ensure_folder(home / "tmp")
        yield Record(self._options.remember_verdict)
        yield from ensure_folder(tftp_root(self.lab))
        yield from ensure_folder(self.layout.virtual_media)
        configs = [*self.files()]
        if settings.devenv_ironic_config:  # The copy may hold passwords.
            configs.append(File(home / "ironic-user.conf", self._users_text, SECRET))
        inputs = [self.credentials.htpasswd.text, self.credentials.certificate.pem, LAUNCHER.read_text()]
        if code := self._code:
            kept = code.copied_revision if self.context.keeps_code else ""
            inputs.append(kept or code.revision)
            yield from () if kept else code.ensure_current()
        yield from ensure_written(configs)
        yield from self._database(configs[0].path)
        launcher: Argv = [environment / "bin/python", "-I", LAUNCHER]
        service = Service(
            "ironic",
            [*launcher, *(_config_option(config.path) for config in configs)],
            env={
                "PATH": f"{home / 'bin'}:{SYSTEM_PATH}",
                "HOME": home,
                "TMPDIR": home / "tmp",
                "DEVENV_PYCDLIB": environment / "bin/pycdlib-genisoimage",
                "DEVENV_IRONIC_TUNING": str(settings.devenv_cache_bmc_hash),
                "DEVENV_IRONIC_BMC_KEEP_ALIVE": str(not self.lab.has_vms),
                **self.inner_variables(),
                **settings.ironic_options,
            },
            files=[*configs, File(home / "bin/mkisofs", MKISOFS.read_text(), 0o755)],
            inputs=inputs,
            cwd=home,
        )
        if anew:
            yield from self.services.ensure_killed([service.name])  # It would take seconds to wind down.
        yield from self.services.ensure_running(service)
        yield Wait(self.services.wait, "ironic", "Ironic's conductor", self.api.is_ready)

    def _origin_of_database(self) -> File:
        return File(folder(self.lab) / "database.origin", self.environment.path.name)

    def _database(self, config: Path) -> Work:
        """A copy of the empty database, or the one there is, brought up to another Ironic's schema."""
        database, environment = config.with_name(DATABASE), self.environment.path
        made_by = self._origin_of_database()

        def create() -> None:
            part = Path(shutil.copyfile(environment / EMPTY_DATABASE, database.with_suffix(".part")))
            part.chmod(SECRET)
            made_by.write()
            part.replace(database)

        def upgrade() -> None:
            self.services.remove("ironic")
            dbsync: Argv = [environment / "bin/ironic-dbsync", _config_option(config), "upgrade"]
            self.services.sandbox.run(dbsync, env={"HOME": str(config.parent)}, cwd=config.parent, timeout=300)
            made_by.write()

        if not database.exists():
            yield Change("create", str(database), create)
        elif any(made_by.changes()):
            yield Change("update", str(database), upgrade)

    def _clouds(self) -> Work:
        pair = self.credentials.certificate
        endpoint = f"{self.lab.ironic_scheme}://127.0.0.1:{self.namespaces.ports['ironic']}"
        # A certificate that the user brought need not name the loopback address.
        verify = not pair.pem or pair.covers("127.0.0.1")
        yield from self.credentials.clouds_file(self.layout.clouds, endpoint, verify=verify).changes()
