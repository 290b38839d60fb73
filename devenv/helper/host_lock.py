"""Records which lab has the machine's well-known names and addresses, and gives it its places among root's."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from devenv.errors import DevenvError

RECORD = Path("/var/lib/devenv/host-lab.json")


def tenant() -> dict[str, str]:
    """The `label`, `lab` and `user` of the machine's host lab; empty if there is none."""
    try:
        return dict(json.loads(RECORD.read_text()))
    except (OSError, ValueError):
        return {}


def main(request: dict[str, Any]) -> None:
    if "leave" in request:
        _leave(request["leave"])
        return
    _enter(request["tenant"])
    for path in map(Path, request["folders"]):
        if not path.exists():
            path.mkdir(parents=True)
            os.chown(path, request["uid"], request["gid"])
    for path in map(Path, request["files"]):
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            os.chown(path, request["uid"], request["gid"])


def _enter(newcomer: dict[str, str]) -> None:
    RECORD.parent.mkdir(parents=True, exist_ok=True)
    draft = RECORD.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(newcomer))
    # Of two labs that start at once, only one can make the link.
    with contextlib.suppress(FileExistsError):
        RECORD.hardlink_to(draft)
    draft.unlink()
    if tenant().get("label") != newcomer["label"]:
        raise DevenvError(f"{RECORD} says that this machine already has a host lab")


def _leave(label: str) -> None:
    if tenant().get("label") == label:
        RECORD.unlink()
        with contextlib.suppress(OSError):  # Other labs may still use it.
            RECORD.parent.rmdir()
