"""An ordinary user with a fresh clone, whose sudo rights reach the privileged helper at most."""

import contextlib
import os
import pwd
import secrets
import shutil
import stat
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from devenv.backends.commands import find_program
from devenv.backends.machine import TUN
from tests.support.labs import CACHE, CHECKOUT, Lab, checkout_files

APT = "apt-get", "apt-config", "dpkg-deb", "gpgv", "/usr/share/keyrings/debian-archive-keyring.gpg"
SUDOERS = """\
Defaults:{user} logfile={log}, !syslog, loglinelen=0
{user} ALL=(root) NOPASSWD: {clone}/.venv/bin/python* -I -B -m devenv.helper *
"""
# For root, in a mount namespace of its own: TUN HIDDEN... -- COMMAND. On most systems all may open /dev/net/tun.
CHANGE_THE_VIEW = """
mount --bind "$0" /dev/net/tun
while [ "$1" != -- ]; do mount --bind /dev/null "$1"; shift; done
shift
exec "$@"
"""


@dataclass(frozen=True)
class Newcomer:
    uid: int
    home: Path
    command: list
    sudo_log: Path | None
    tun: Path | None = None

    def sudo_calls(self):
        return self.sudo_log.read_text().count("COMMAND=") if self.sudo_log.exists() else 0

    def lab(self, name, without=(), **settings):
        """Its name is its own on this machine, so that its leftovers are known from other labs'.

        Its commands run `without` these programs and files. Only root can hide them.
        """
        lab = Lab(self.home, f"{name}-{secrets.token_hex(4)}", **settings)
        hidden = filter(None, (name if Path(name).is_file() else find_program(name) for name in without))
        view = ["unshare", "--mount", "sh", "-ec", CHANGE_THE_VIEW, self.tun, *hidden, "--"] if self.tun else []
        lab.program, lab.user = [*view, *self.command], self
        lab.environment |= {"PATH": "/usr/bin:/bin", "DEVENV_CACHE_DIR": ""}
        return lab


def _copy_checkout(clone):
    for name in checkout_files():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, clone / name, follow_symlinks=False)


def _copy_cache(artifacts, cache):
    for artifact in artifacts:
        target = cache / artifact.relative_to(CACHE)
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "--archive", "--reflink=auto", artifact, target], check=True)


@contextlib.contextmanager
def newcomer(cached, *, sudo=True):
    """`cached` are folders of our cache that the user's starts with. Only root makes a user; others are one."""
    with contextlib.ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="devenv-e2e-", dir="/var/tmp")))
        top.chmod(0o755)
        home = top / "home"
        clone = home / "devenv"
        _copy_checkout(clone)
        _copy_cache(cached, home / ".cache/devenv")
        if os.geteuid() != 0:
            yield Newcomer(os.getuid(), home, [clone / "devenv-cli"], None)
            return

        user = top.name.replace("_", "-")
        subprocess.run(["useradd", "--no-create-home", "--home-dir", home, "--user-group", user], check=True)
        stack.callback(subprocess.run, ["userdel", "--force", user], capture_output=True, check=True)
        rights = Path("/etc/sudoers.d") / user
        stack.callback(rights.unlink, missing_ok=True)
        rights.write_text(SUDOERS.format(user=user, log=top / "sudo.log", clone=clone) if sudo else "")
        rights.chmod(0o440)
        subprocess.run(["chown", "--recursive", "--no-dereference", f"{user}:", home], check=True)
        home.chmod(0o700)
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        os.mknod(tun := top / "tun", stat.S_IFCHR, TUN.stat().st_rdev)
        tun.chmod(0o666)
        yield Newcomer(pwd.getpwnam(user).pw_uid, home, [*become, clone / "devenv-cli"], top / "sudo.log", tun)
