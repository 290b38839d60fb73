"""The host lock: records which lab has the machine's well-known names and addresses.

It also makes, for that lab's user, the folders and files that lie where only root may write.
"""

import contextlib
import json
import os
import stat
import subprocess
from pathlib import Path
from typing import Any

from devenv.errors import DevenvError

RECORD = Path("/var/lib/devenv/host-lab.json")


def owner() -> dict[str, str]:
    """The `label`, `lab` and `user` of the machine's host lab; empty if there is none."""
    try:
        return dict(json.loads(RECORD.read_text()))
    except (OSError, ValueError):
        return {}


def main(request: dict[str, Any]) -> None:
    if "release" in request:
        _release(request["release"])
        return
    _take(request["owner"])
    for path in map(Path, request["folders"]):
        if not path.exists():
            path.mkdir(parents=True)
            os.chown(path, request["uid"], request["gid"])
    for path in map(Path, request["files"]):
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            os.chown(path, request["uid"], request["gid"])
    for folder in {folder for path in map(Path, request["files"]) for folder in path.parents}:
        if request["uid"] and not folder.stat().st_mode & stat.S_IXOTH:  # As /var/log/libvirt is on Fedora.
            subprocess.run(["setfacl", "--modify", f"user:{int(request['uid'])}:x", folder], check=True)


def _take(new_owner: dict[str, str]) -> None:
    RECORD.parent.mkdir(parents=True, exist_ok=True)
    draft = RECORD.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(new_owner))
    # Of two labs that start at once, only one can make the link.
    with contextlib.suppress(FileExistsError):
        RECORD.hardlink_to(draft)
    draft.unlink()
    if owner().get("label") != new_owner["label"]:
        raise DevenvError(f"{RECORD} says that this machine already has a host lab")


def _release(lab_id: str) -> None:
    if owner().get("label") == lab_id:
        for draft in RECORD.parent.glob(f"{RECORD.stem}.[0-9]*"):  # Left by a `_take` that was killed.
            draft.unlink(missing_ok=True)
        RECORD.unlink()
        with contextlib.suppress(OSError):  # Other labs may still use it.
            RECORD.parent.rmdir()
