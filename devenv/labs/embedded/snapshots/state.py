"""What a lab's state consists of. Everything else follows from the settings, or is the user's."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devenv.backends import commands
from devenv.backends.files import remove
from devenv.core import facts
from devenv.engine.ledger import Fact
from devenv.engine.modes import make_folder
from devenv.labs.embedded.namespaces import AGENT, PORT_FORWARDER, RESOLVER, UPLINK
from devenv.model.snapshot import CHUNK_BYTES

FACTS: tuple[Fact[Any], ...] = (
    *(facts.DISKS, facts.ENROLLED, facts.PIVOT),
    *(facts.OWN_CLUSTERS, facts.FKAS, facts.WORKLOAD_API, facts.OTHER_WORKLOAD_APIS),
)
# These hold no state and cause none, and so run on during a save and a restore.
STATELESS = {
    *(AGENT, PORT_FORWARDER, UPLINK, RESOLVER, "libvirtd", "trunk", "external-vlan"),
    *("image-server", "boot-server", "tls-boot-server"),
}
IRONIC_DATABASE = "services/ironic/ironic.sqlite"
SIMULATOR_STATE = "services/simulator/state.json"
PROVISIONED_IMAGES = "ironic/html/images/provisioned"
KUBECONFIGS = "kubeconfig-*.yaml"
LIBVIRT = "var-lib-libvirt"


@dataclass(frozen=True)
class Entries:
    """Files and folders, by their patterns. Large files are `rewritten` in place, or else only ever `replaced`."""

    rewritten: tuple[str, ...]
    replaced: tuple[str, ...] = ()

    def copy(self, root: Path, to: Path) -> None:
        """Quickly, since the lab waits meanwhile."""
        make_folder(to)
        for patterns in self.rewritten, self.replaced:
            for entry in _found(root, patterns):
                for path in [entry, *(() if entry.is_symlink() else entry.rglob("*"))]:
                    with contextlib.suppress(FileNotFoundError):  # A draft of the simulator's, which is not paused.
                        _copy(path, root, to, may_link=patterns is self.replaced)

    def exchange(self, root: Path, new: Path) -> None:
        """Remove those under `root`, and move those under `new` there."""
        patterns = *self.rewritten, *self.replaced
        for entry in list(_found(root, patterns)):
            remove(entry)
        for entry in list(_found(new, patterns)):
            make_folder((target := root / entry.relative_to(new)).parent)
            entry.rename(target)


# What Ironic makes in the folder that it serves. The user may have put other files there.
SERVED = (
    "????????-????-????-????-????????????",
    "??:??:??:??:??:??.conf",
    "grub.cfg-01-*",
    "pxelinux.cfg",
    "redfish",
    "agent_images",
)
OF_THE_WORKING_FOLDER = Entries(
    rewritten=("services/etcd", "services/ironic/agent-certs", "services/simulator", "virtualbmc/sushy-tools/state"),
    replaced=("services/ironic/images", PROVISIONED_IMAGES, *(f"ironic/html/{name}" for name in SERVED)),
)
OF_IRONIC = Entries(rewritten=(f"{IRONIC_DATABASE}*", "services/ironic/database.origin"))
ROOT_DISKS = Entries(rewritten=("pool/node_*.qcow2",))
# Raw, and so without layers.
DATA_DISKS = Entries(rewritten=("pool/node_*_vd?.img",))
OF_THE_SANDBOX = Entries(
    rewritten=(f"{LIBVIRT}/qemu/nvram/*", f"{LIBVIRT}/swtpm/*", "dnsmasq.leases"),
    replaced=(f"{LIBVIRT}/images/*",),
)


def _found(root: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    return (entry for pattern in patterns for entry in root.glob(pattern))


def _copy(path: Path, root: Path, to: Path, *, may_link: bool) -> None:
    copy = to / path.relative_to(root)
    copy.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():
        if (target := Path(os.path.normpath(path.parent / path.readlink()))).is_relative_to(root):
            copy.symlink_to(os.path.relpath(target, path.parent))
    elif not path.is_file():
        return
    elif path.stat().st_size < CHUNK_BYTES:
        shutil.copy(path, copy)
    elif may_link and os.access(path, os.W_OK) and path.stat().st_dev == to.stat().st_dev:
        copy.hardlink_to(path)
    else:
        commands.run(["cp", "--reflink=auto", "--sparse=always", path, copy], timeout=3600)
