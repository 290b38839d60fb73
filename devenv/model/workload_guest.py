"""What a machine does before and after kubeadm. It is the same on every system that has cloud-init and systemd."""

import shlex
from collections.abc import Iterator

from devenv.model.hosts import Manifest
from devenv.model.lab import LabSpec
from devenv.resources import TEMPLATES

SCRIPTS = TEMPLATES / "cluster"
SCRIPTS_IN_THE_GUEST = "/usr/local/sbin"
SUDO = "ALL=(ALL) NOPASSWD:ALL"
SHELL = "/bin/bash"
REPORT = "report-kubeadm.sh"


def guest_setup(lab: LabSpec, ssh_keys: list[str], *, is_control_plane: bool) -> Manifest:
    """The parts of a KubeadmConfig that are not kubeadm's own."""
    settings = lab.settings
    calls = [["mount-data-disk.sh", *disk] for disk in dict.fromkeys(_data_disks(lab))]
    if is_control_plane:
        address, port = settings.cluster_apiendpoint_ip, settings.cluster_apiendpoint_port
        # Under emulation, a check every 2 s takes more processor time than the kubelet does.
        calls.append(["hold-api-address.sh", str(address), str(port), "20" if lab.is_emulated else "2"])
    # Only a host lab has a registry.
    calls.append(["start-runtime.sh", *([] if settings.bootstrap_cluster == "embedded" else [settings.registry])])
    afterwards = [*([["share-kubeconfig.sh", settings.image_username]] if is_control_plane else []), [REPORT]]
    user = {"name": settings.image_username, "sudo": SUDO, "shell": SHELL}
    return {
        "users": [user | ({"sshAuthorizedKeys": ssh_keys} if ssh_keys else {})],
        "files": [_script(name) for name in dict.fromkeys(name for name, *_ in calls + afterwards)],
        # cloud-init would go on after a failure, and kubeadm would wait for minutes in vain.
        "preKubeadmCommands": [f"{_command(*call)} || exec {_command(REPORT)}" for call in calls],
        "postKubeadmCommands": [_command(*call) for call in afterwards],
    }


def _data_disks(lab: LabSpec) -> Iterator[tuple[str, ...]]:
    """The arguments of mount-data-disk.sh for each disk. Other blank disks stay blank, for use as raw devices."""
    settings = lab.settings
    for node in lab.nodes:
        if settings.node_overrides.get(node.index, {}).get("vm_extradisks", settings.vm_extradisks):
            yield node.data_disks[0].target, settings.vm_extradisks_mount_dir, settings.vm_extradisks_file_system
        yield from ((disk.target,) for disk in node.data_disks if disk.filesystem)


def _script(name: str) -> Manifest:
    return {"path": f"{SCRIPTS_IN_THE_GUEST}/{name}", "permissions": "0755", "content": (SCRIPTS / name).read_text()}


def _command(script: str, *arguments: str) -> str:
    """cloud-init reads all of this as a Jinja template, so a user's brace is parted from what follows it."""
    return shlex.join([f"{SCRIPTS_IN_THE_GUEST}/{script}", *arguments]).replace("{", "{''")
