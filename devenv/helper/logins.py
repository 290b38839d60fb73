"""Takes a sandbox out of its caller's cgroup, which systemd may end with the login, the terminal or the CI job."""

import os
import re
import subprocess
from pathlib import Path

from devenv.helper.places import Places

OF_A_LOGIN = re.compile(r"/session-\w+\.scope$", re.MULTILINE)
LOGIND = "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"
NOW_LINGERS = (
    "systemd now keeps your services running after you log out, for the lab's sake; "
    "`loginctl disable-linger` undoes that"
)
MAY_END = "the lab may end when you log out, unless an administrator runs `loginctl enable-linger` for you"


def way_out(places: Places) -> tuple[list[str], str]:
    """The start of a command that runs in a scope of its own, if that is of use, and a notice for the user."""
    if not Path("/run/systemd/system").is_dir():
        return [], ""
    # With Delegate, the rest of the lab runs on when the kernel kills one process for lack of memory.
    options = ["--scope", "--quiet", "--collect", "--property=Delegate=yes", f"--description=devenv {places.name}"]
    prefix, notice = ["systemd-run", *options], ""
    if places.home:
        if OF_A_LOGIN.search(Path("/proc/self/cgroup").read_text()) and _logout_spares_processes():
            return [], ""
        prefix.append("--user")
        os.environ.setdefault("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
        if _ask("loginctl", "show-user", "--value", "--property=Linger", str(os.getuid())) != "yes":
            if _ask("loginctl", "--no-ask-password", "enable-linger", str(os.getuid())) is None:
                return [], MAY_END
            notice = NOW_LINGERS
    return ([], notice) if _ask(*prefix, "true") is None else (prefix, notice)


def _logout_spares_processes() -> bool:
    return _ask("busctl", "get-property", *LOGIND, "KillUserProcesses") == "b false"


def _ask(*argv: str) -> str | None:
    """None if the command fails."""
    try:
        return subprocess.run(argv, capture_output=True, text=True, check=True, timeout=30).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
