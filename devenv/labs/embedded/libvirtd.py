"""A libvirt daemon of the lab's own, which sees private folders where the host's would be."""

import os
import shutil
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends import hypervisor
from devenv.backends.files import File, present
from devenv.backends.services import Service
from devenv.backends.templates import render
from devenv.engine.steps import Confirm, Work

if TYPE_CHECKING:
    from devenv.phases.embedded.site import EmbeddedSite

CAPABILITIES = "qemu/capabilities"
MEDIA_POOL, MEDIA_FOLDER = "default", Path("/var/lib/libvirt/images")


def uri(site: "EmbeddedSite") -> str:
    return f"qemu+unix:///system?socket={site.sandbox.places.run}/libvirtd/libvirt/libvirt-sock"


def work(site: "EmbeddedSite") -> Work:
    places = site.sandbox.places
    private = ["/etc/libvirt", "/var/lib/libvirt", "/var/log/libvirt", "/var/cache/libvirt"]
    if any(node.hardware.vm_tpm_emulator for node in site.lab.nodes):
        private.append("/var/lib/swtpm-localca")
    # /run comes last, because it hides the others' sources.
    mounts = {path: places.state / path.strip("/").replace("/", "-") for path in private}
    mounts["/run"] = places.run / "libvirtd"
    for folder in mounts.values():
        yield from present(folder)
    probes = _ProbeCache(site.settings.devenv_cache_dir / "libvirt", mounts["/var/cache/libvirt"] / CAPABILITIES)
    yield Confirm(probes.lend)
    configs = [
        File(mounts["/etc/libvirt"] / name, render(name, uid=os.getuid(), gid=os.getgid()))
        for name in ("libvirtd.conf", "qemu.conf")
    ]
    yield from site.services.running(
        Service("libvirtd", ["libvirtd"], files=configs, as_root=True, mounts=mounts, lend_kvm=True)
    )
    yield Confirm(partial(site.services.wait, "libvirtd", "libvirt", partial(hypervisor.answers, uri(site))))
    yield Confirm(partial(probes.keep, site))


class _ProbeCache:
    """What libvirt learned about QEMU, which takes it seconds to ask. It checks for itself that a copy still holds."""

    def __init__(self, shared: Path, private: Path) -> None:
        self._shared, self._private = shared, private

    def lend(self) -> None:
        if not self._private.exists():
            self._private.mkdir(parents=True)
            for probe in self._shared.glob("*.xml"):
                shutil.copyfile(probe, self._private / probe.name)

    def keep(self, site: "EmbeddedSite") -> None:
        hypervisor.probe_emulator(uri(site))
        for name, text in site.sandbox.read_files(self._private).items():
            for change in File(self._shared / name, text).changes():
                change.apply()
