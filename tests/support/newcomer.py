"""An ordinary user with a fresh clone, whose sudo rights reach the privileged helper and nothing else."""

import contextlib
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.labs import CACHE, CHECKOUT, Lab

SUDOERS = """\
Defaults:{user} logfile={log}, !syslog, loglinelen=0
{user} ALL=(root) NOPASSWD: {clone}/.venv/bin/python* -I -B -m devenv.helper *
"""


@dataclass(frozen=True)
class Newcomer:
    uid: int
    home: Path
    command: list
    sudo_log: Path | None

    def sudo_calls(self):
        return self.sudo_log.read_text().count("COMMAND=")

    def lab(self, name, **settings):
        """Its name is its own on this machine, so that its leftovers are known from other labs'."""
        lab = Lab(self.home, f"{name}-{secrets.token_hex(4)}", **settings)
        lab.program, lab.user = self.command, self
        lab.environment |= {"PATH": "/usr/bin:/bin", "DEVENV_CACHE_DIR": ""}
        return lab


def _copy_checkout(clone):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.run(listing, cwd=CHECKOUT, capture_output=True, check=True, text=True).stdout.split("\0"):
        if name and os.path.lexists(CHECKOUT / name):
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, clone / name, follow_symlinks=False)


def _copy_cache(artifacts, cache):
    for artifact in artifacts:
        target = cache / artifact.relative_to(CACHE)
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "--archive", "--reflink=auto", artifact, target], check=True)


@contextlib.contextmanager
def newcomer(cached):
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
        rights.write_text(SUDOERS.format(user=user, log=top / "sudo.log", clone=clone))
        rights.chmod(0o440)
        subprocess.run(["chown", "--recursive", "--no-dereference", f"{user}:", home], check=True)
        home.chmod(0o700)
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        yield Newcomer(pwd.getpwnam(user).pw_uid, home, [*become, clone / "devenv-cli"], top / "sudo.log")
