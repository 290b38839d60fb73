"""Ironic as a process, with the file servers from which its nodes boot."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends.commands import SYSTEM_PATH, Argv
from devenv.backends.files import SECRET, File, present, present_for_all, written
from devenv.backends.ironic_environment import EMPTY_DATABASE
from devenv.backends.packages import expected_host_file
from devenv.backends.services import Service
from devenv.backends.templates import render
from devenv.config.values import MAX_NODES
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.model.lab import Lab
from devenv.phases import prepare
from devenv.phases.credentials import ramdisk_ssh_key
from devenv.resources import TEMPLATES

if TYPE_CHECKING:
    from devenv.phases.embedded.site import EmbeddedSite

DATABASE = "ironic.sqlite"
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
# Ironic makes boot ISOs with a program of this name, which few systems still have.
MKISOFS = '#!/bin/sh\nexec xorriso -as mkisofs "$@"\n'


def steps(site: "EmbeddedSite") -> Iterator[Step]:
    hosts = [str(site.lab.ironic_address), *LOOPBACK_NAMES]
    yield Step("credentials", "launch", partial(site.credentials.work, hosts), ("folder",))
    yield Step("file-servers", "configure", partial(_file_servers, site), ("links",))
    yield Step(
        "ironic", "launch", partial(_ironic, site), ("ironic-environment", "credentials", "links", "file-servers")
    )
    yield Step("clouds.yaml", "launch", partial(_clouds, site), ("credentials", "gateway"))


def files(site: "EmbeddedSite") -> Iterator[File]:
    lab = site.lab
    text = render(
        "ironic.conf",
        lab=lab,
        folder=folder(lab),
        database=DATABASE,
        grub_template=TEMPLATES / "grub.cfg",
        tftp_root=tftp_root(lab),
        htpasswd=site.credentials.htpasswd.path,
        host_file=expected_host_file,
        has_boot_loader=lab.has_vms and "esp.img" in prepare.built_images(lab),
        kernel_arguments=_kernel_arguments(lab),
    )
    yield File(folder(lab) / "ironic.conf", text)
    if not lab.has_vms:
        yield File(folder(lab) / "ironic-fake.conf", render("ironic-fake.conf", lab=lab, most_nodes=MAX_NODES))


def warnings(site: "EmbeddedSite") -> Iterator[str]:
    if site.settings.ironic_source or site.settings.sushy_source:
        made_by = _origin_of_database(site)
        if made_by.path.exists() and any(made_by.changes()):
            yield "Ironic's or sushy's checkout has changed since it was installed: run `devenv up`"


def folder(lab: Lab) -> Path:
    return lab.layout.services / "ironic"


def tftp_root(lab: Lab) -> Path:
    return lab.layout.services / "tftp"


def _kernel_arguments(lab: Lab) -> str:
    arguments = ["ipa-insecure=1", lab.settings.ironic_kernel_params]
    if lab.agent == "small":
        # Under emulation the console and the self-tests are slow, and a busy host fails the timer check.
        arguments.insert(0, "quiet cryptomgr.notests no_timer_check")
    elif key := ramdisk_ssh_key(lab.settings):
        arguments.append(f'sshkey="{key}"')
    return " ".join(arguments)


def _file_servers(site: "EmbeddedSite") -> Work:
    lab, settings = site.lab, site.settings
    servers = {
        "image-server": (lab.image_server, settings.bare_metal_provisioner_ip, 80),
        "boot-server": (lab.boot_server, lab.ironic_address, settings.http_port),
    }
    for name, (_, address, port) in servers.items():
        argv = [
            sys.executable,
            "-I",
            "-m",
            "http.server",
            f"--bind={address}",
            f"--directory={lab.layout.html}",
            str(port),
        ]
        yield from site.services.running(Service(name, argv))
    for name, (origin, _, _) in servers.items():
        yield Confirm(partial(site.services.wait, name, origin, partial(serves, site, origin)))


def serves(site: "EmbeddedSite", origin: str) -> bool:
    with site.http(origin) as client:
        return client.head("/images/").is_success


def _ironic(site: "EmbeddedSite") -> Work:
    from devenv.backends.certificates import KeyPair

    settings, home, environment = site.settings, folder(site.lab), site.environment.path
    yield from present(home / "tmp")
    yield from present(tftp_root(site.lab))
    yield from present_for_all(site.layout.virtual_media)
    configs = [*files(site), *_users_options(site.lab)]
    yield from written(configs)
    yield from _database(site, configs[0].path)
    launcher: Argv = [environment / "bin/python", "-I", TEMPLATES / "ironic_launcher.py"]
    service = Service(
        "ironic",
        [*launcher, *(_config_option(config.path) for config in configs)],
        env={
            "PATH": f"{home / 'bin'}:{SYSTEM_PATH}",
            "HOME": home,
            "TMPDIR": home / "tmp",
            "DEVENV_IRONIC_TUNING": str(settings.devenv_cache_bmc_hash),
            "DEVENV_IRONIC_BMC_KEEP_ALIVE": str(not site.lab.has_vms),
        },
        files=[*configs, File(home / "bin/mkisofs", MKISOFS, 0o755)],
        inputs=[
            site.credentials.htpasswd.text,
            KeyPair(settings.ironic_cert_file, settings.ironic_key_file).pem,
        ],
        cwd=home,
    )
    yield from site.services.running(service)
    yield Confirm(partial(site.services.wait, "ironic", "Ironic's conductor", site.ironic.is_ready))


def _users_options(lab: Lab) -> Iterator[File]:
    """A copy, which may hold passwords."""
    if path := lab.settings.devenv_ironic_config:
        yield File(folder(lab) / "ironic-user.conf", path.read_text(errors="replace"), SECRET)


def _config_option(path: Path) -> str:
    """Relative to the folder that Ironic runs in, since it would expand a $ in the whole path."""
    return f"--config-file=./{path.name}"


def _origin_of_database(site: "EmbeddedSite") -> File:
    return File(folder(site.lab) / "database.origin", site.environment.path.name)


def _database(site: "EmbeddedSite", config: Path) -> Work:
    """A copy of the empty database, or the one there is, brought up to another Ironic's schema."""
    database, environment = config.with_name(DATABASE), site.environment.path
    made_by = _origin_of_database(site)

    def create() -> None:
        part = Path(shutil.copyfile(environment / EMPTY_DATABASE, database.with_suffix(".part")))
        part.chmod(SECRET)
        made_by.write()
        part.replace(database)

    def upgrade() -> None:
        site.services.remove("ironic")
        dbsync: Argv = [environment / "bin/ironic-dbsync", _config_option(config), "upgrade"]
        site.sandbox.run(dbsync, env={"HOME": str(config.parent)}, cwd=config.parent, timeout=300)
        made_by.write()

    if not database.exists():
        yield Change("create", str(database), create)
    elif any(made_by.changes()):
        yield Change("update", str(database), upgrade)


def _clouds(site: "EmbeddedSite") -> Work:
    from devenv.backends.certificates import KeyPair

    pair = KeyPair(site.settings.ironic_cert_file, site.settings.ironic_key_file)
    endpoint = f"{site.lab.ironic_scheme}://127.0.0.1:{site.ports['ironic']}"
    # A certificate that the user brought need not name the loopback address.
    verify = not pair.pem or pair.covers("127.0.0.1")
    yield from site.credentials.clouds_file(site.layout.clouds, endpoint, verify=verify).changes()
