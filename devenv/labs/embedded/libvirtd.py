"""A libvirt daemon of the lab's own, which sees private folders where the host's would be."""

import os
import shutil
from functools import partial
from pathlib import Path

from devenv.backends import hypervisor
from devenv.backends.files import File, ensure_folder
from devenv.backends.sandbox import Sandbox
from devenv.backends.services import Service, Services
from devenv.backends.templates import render
from devenv.components.nodes.firmware import Firmware
from devenv.core import Context
from devenv.engine import Record, Wait, Work

CAPABILITIES = "qemu/capabilities"
MEDIA_POOL, MEDIA_FOLDER = "default", Path("/var/lib/libvirt/images")
FIRMWARE = Firmware(Path("/var/lib/libvirt/firmware"))


def outside(sandbox: Sandbox, folder: str) -> Path:
    """Where one of the daemon's private folders really is."""
    return sandbox.places.state / folder.strip("/").replace("/", "-")


def uri(sandbox: Sandbox) -> str:
    return f"qemu+unix:///system?socket={sandbox.places.run}/libvirtd/libvirt/libvirt-sock"


def ensure_running(context: Context, services: Services) -> Work:
    places = services.sandbox.places
    # All of /var/log, because libvirt makes a folder there for the TPMs' logs.
    private = ["/etc/libvirt", "/var/lib/libvirt", "/var/log", "/var/cache/libvirt"]
    if any(node.hardware.vm_tpm_emulator for node in context.lab.nodes):
        private.append("/var/lib/swtpm-localca")
    # /run comes last, because it hides the others' sources.
    mounts = {path: outside(services.sandbox, path) for path in private}
    mounts["/run"] = places.run / "libvirtd"
    for folder in mounts.values():
        yield from ensure_folder(folder)
    probes = _ProbeCache(context.settings.devenv_cache_dir / "libvirt", mounts["/var/cache/libvirt"] / CAPABILITIES)
    yield Record(probes.seed)
    owner = {"uid": 0, "gid": 0} if services.sandbox.is_rootless else {"uid": os.getuid(), "gid": os.getgid()}
    configs = [File(mounts["/etc/libvirt"] / name, render(name, **owner)) for name in ("libvirtd.conf", "qemu.conf")]
    daemon = Service("libvirtd", ["libvirtd"], files=configs, as_root=True, mounts=mounts, lend_kvm=True)
    yield from services.ensure_running(daemon)
    yield Wait(services.wait, "libvirtd", "libvirt", partial(hypervisor.answers, uri(services.sandbox)))
    yield Record(probes.keep, services.sandbox)


class _ProbeCache:
    """What libvirt learned about QEMU, which takes it seconds to ask. It checks for itself that a copy still holds."""

    def __init__(self, shared: Path, private: Path) -> None:
        self._shared, self._private = shared, private

    def seed(self) -> None:
        if not self._private.exists():
            self._private.mkdir(parents=True)
            for probe in self._shared.glob("*.xml"):
                shutil.copyfile(probe, self._private / probe.name)

    def keep(self, sandbox: Sandbox) -> None:
        hypervisor.probe_emulator(uri(sandbox))
        for name, text in sandbox.read_files(self._private).items():
            for change in File(self._shared / name, text).changes():
                change.apply()
