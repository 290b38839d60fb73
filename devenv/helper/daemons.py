"""Starts the host's libvirt or container engine, and lets a user reach it, through playbooks/daemon.yml."""

import pwd
import re
from typing import Any

from devenv.errors import UsageError
from devenv.helper.playbook import play


def main(request: dict[str, Any]) -> None:
    name, uid = request["name"], int(request["uid"])
    if not re.fullmatch(r"[a-z]+", name):
        raise UsageError(f"{name!r} is not a daemon")
    play("daemon", {"daemon": name, "uid": uid, "user": pwd.getpwuid(uid).pw_name}, purpose=f"start {name}")
