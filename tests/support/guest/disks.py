"""The guest's disks. The bare one has no more than a cloud's image has, and the prepared one all that a lab needs."""

import io
import subprocess
import tarfile
from pathlib import Path

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import SYSTEM_PATH, run
from devenv.backends.files import File, remove
from devenv.resources import PINS
from tests.support.guest import mirror
from tests.support.labs import checkout_files, warm_cache
from tests.support.rig import debian
from tests.support.rig.paths import BUILDS, CHECKOUT

USER, HOME = "tester", "/home/tester"
MIRROR = "10.0.2.100"
PACKAGES = (
    *("linux-image-amd64", "systemd-sysv", "systemd-resolved", "udev", "dbus", "polkitd", "libpam-systemd"),
    *("apparmor", "apparmor-profiles", "openssh-server", "sudo", "python3", "ca-certificates", "curl", "procps"),
)
FILES = {
    "etc/hostname": "guest\n",
    "etc/hosts": f"127.0.0.1 localhost guest\n{MIRROR} mirror.test\n",
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
    "etc/systemd/network/wired.network": "[Match]\nName=enp*\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\n",
    # Stricter than Debian's default, so that a lab which stays in its login's cgroup is found out.
    "etc/systemd/logind.conf.d/strict.conf": "[Login]\nKillUserProcesses=yes\nUserStopDelaySec=0\n",
    "etc/sudoers.d/tester": f"Defaults logfile=/var/log/sudo.log, loglinelen=0\n{USER} ALL=(ALL) NOPASSWD: ALL\n",
    "etc/docker/daemon.json": f'{{"insecure-registries": ["{MIRROR}:5000"]}}\n',
    "etc/apt/apt.conf.d/quick": 'Acquire::Languages "none";\n',
}
SET_UP = f"""
useradd --create-home --shell=/bin/bash --groups=adm {USER}
ssh-keygen -q -t ed25519 -N '' -f /key
install -D --owner={USER} /key.pub {HOME}/.ssh/authorized_keys
install -D /key.pub /root/.ssh/authorized_keys
systemctl enable systemd-networkd
systemctl mask apt-daily.timer apt-daily-upgrade.timer systemd-networkd-wait-online.service
"""
INSTALL_DOCKER = "from devenv.backends.packages import *; install(missing_packages(['git', 'docker', 'socket-access']))"
PREPARE = f"""
chown -R {USER}: {HOME}
cd {HOME}/devenv
runuser -u {USER} -- env HOME={HOME} DEVENV_CONTROLLERS=none sh -c 'umask 027; ./devenv-cli prepare --nodes 1'
runuser -u {USER} -- env HOME={HOME} DEVENV_CONTROLLERS=none sh -c 'umask 027; ./devenv-cli prepare --platform fake'
.venv/bin/python -B -c "{INSTALL_DOCKER}"
systemctl disable docker.service docker.socket containerd.service
rm /var/log/sudo.log
"""


def checkout_archive():
    """What a fresh clone would hold, with the edits that are not yet committed."""
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name in checkout_files():
            archive.add(CHECKOUT / name, f"devenv/{name}")
    return content.getvalue()


def _system():
    def build(folder):
        options = [f"--dpkgopt=path-exclude={pattern}" for pattern in debian.LEFT_OUT] + ["--dpkgopt=force-unsafe-io"]
        bootstrap = ["mmdebstrap", "--variant=minbase", f"--include={','.join(PACKAGES)}", *options, "trixie"]
        run(["unshare", "--mount", *bootstrap, root := folder / "root", debian.mirror()], timeout=1800)
        _write(root, FILES)
        _inside(root, SET_UP)

    inputs = fingerprint(*PACKAGES, *FILES.values(), SET_UP)
    return Artifact("a Debian 13 system", BUILDS / f"guest-system-{inputs}", build).ensure() / "root"


def _write(root, files):
    for name, text in files.items():
        File(root / name, text).write()


def _inside(root, script):
    mounts = 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" sh -ec "$1"'
    clean = "env", "-i", f"PATH={SYSTEM_PATH}", "LANG=C.UTF-8"
    run([*clean, "unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", mounts, root, script], timeout=3600)


def _disk(name, inputs, change):
    """A folder with `disk`, `vmlinuz`, `initrd.img` and the `key` with which to log in."""
    system = _system()

    def build(folder):
        run(["cp", "--archive", system, root := folder / "root"])
        run(["install", "-d", downloads := root / HOME[1:] / ".cache/devenv"])
        run(["cp", "--recursive", mirror.files() / "downloads", downloads])
        _inside(root, f"chown -R {USER}: {HOME}")
        change(root)
        _write(root, mirror.settings_for(f"http://{MIRROR}"))
        (root / "etc/resolv.conf").unlink(missing_ok=True)
        (root / "etc/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
        run(["cp", "--dereference", root / "vmlinuz", root / "initrd.img", root / "key", folder])
        run(["mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "16G"], timeout=1800)
        remove(root)

    key = fingerprint(system.parent.name, mirror.files().name, *inputs)
    return Artifact(f"the guest's {name} disk", BUILDS / f"guest-{name}-{key}", build).ensure()


def bare():
    return _disk("bare", [], lambda root: None)


def prepared():
    """`devenv prepare` has run on it, in a chroot, where that takes a tenth of the time."""
    images = sorted(folder for folder in warm_cache() if folder.parent.name == "boot-images")

    def prepare(root):
        home = root / HOME[1:]
        subprocess.run(["tar", "--extract", "--directory", home], input=checkout_archive(), check=True)
        (target := home / ".cache/devenv/boot-images").mkdir()
        run(["cp", "--archive", *images, target])
        with mirror.serving_packages() as server:
            _write(root, mirror.settings_for(server.base))
            _inside(root, PREPARE)

    setup = CHECKOUT / "pyproject.toml", PINS / "packages.toml", PREPARE
    return _disk("prepared", [*setup, *(Path(image).name for image in images)], prepare)
