"""A lab's name and where its state lives: all that a command needs before it reads any settings."""

import os
import pwd
import re
from collections.abc import Mapping
from pathlib import Path

from devenv.errors import UsageError

XDG_DEFAULTS = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}


def lab_name(flag: str | None, environ: Mapping[str, str]) -> str:
    name = flag or environ.get("DEVENV_LAB", "").strip() or "default"
    # The name ends up in paths of sockets, which are short, and in Kubernetes labels.
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_-]{0,30}[A-Za-z0-9])?", name):
        raise UsageError(
            f"{name!r} (from {'--lab' if flag else 'DEVENV_LAB'}) cannot name a lab",
            hint="Use up to 32 letters, digits, '-' and '_', with a letter or digit at each end.",
        )
    return name


def home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir)


def user(environ: Mapping[str, str]) -> str:
    try:
        return environ.get("USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # Containers often run under an id that has no account.
        return str(os.getuid())


def xdg_folder(name: str, environ: Mapping[str, str]) -> Path:
    """The folder that an XDG variable names. The specification says to ignore a relative path."""
    folder = Path(environ.get(name, ""))
    return folder if folder.is_absolute() else home(environ) / XDG_DEFAULTS[name]


def state_root(environ: Mapping[str, str]) -> Path:
    return xdg_folder("XDG_STATE_HOME", environ) / "devenv"


def state_dir(lab: str, environ: Mapping[str, str]) -> Path:
    return state_root(environ) / lab
