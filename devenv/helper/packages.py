"""Installs system packages, as root, through playbooks/packages.yml."""

import re
from typing import Any

from devenv.errors import UsageError
from devenv.helper.playbook import play

PACKAGE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]*[A-Za-z0-9]")


def main(request: dict[str, Any]) -> None:
    names = request.get("names")
    # Anything else could be an option, a template, a file or, with a final dash, a removal.
    if not isinstance(names, list) or not all(isinstance(name, str) and PACKAGE_NAME.fullmatch(name) for name in names):
        raise UsageError(f"{names!r} is not a list of package names")
    if names:
        hint = "Check that the package manager reaches its repositories, or install these packages yourself."
        play("packages", {"names": names}, purpose=f"install {', '.join(names)}", hint=hint)
