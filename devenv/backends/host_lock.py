"""The lock that gives one host lab the machine's well-known names and addresses."""

import os
from pathlib import Path

from devenv.backends import privileged
from devenv.helper.host_lock import owner as owner


def take(new_owner: dict[str, str], folders: list[Path], files: list[Path]) -> None:
    """Take the lock, and have the helper make `folders` and `files` for the user where only root may write."""
    places = {"folders": list(map(str, folders)), "files": list(map(str, files))}
    privileged.call("host_lock", {"owner": new_owner, **places, "uid": os.getuid(), "gid": os.getgid()})


def release(lab_id: str) -> None:
    privileged.call("host_lock", {"release": lab_id})
