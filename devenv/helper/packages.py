"""Installs system packages, as root, through playbooks/packages.yml."""

import re
import shutil
import subprocess
from typing import Any

from devenv.errors import UsageError
from devenv.helper.distributions import distribution
from devenv.helper.playbook import play

PACKAGE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]*[A-Za-z0-9]")


def main(request: dict[str, Any]) -> None:
    names = request.get("names")
    # Anything else could be an option, a template, a file or, with a final dash, a removal.
    if not isinstance(names, list) or not all(isinstance(name, str) and PACKAGE_NAME.fullmatch(name) for name in names):
        raise UsageError(f"{names!r} is not a list of package names")
    if not names:
        return
    before = _enabled_units_of_libvirt()
    hint = "Check that the package manager reaches its repositories, or install these packages yourself."
    variables = {"names": names, "command": distribution().installer(names)}
    try:
        play("packages", variables, purpose=f"install {', '.join(names)}", hint=hint)
    finally:
        if not (request.get("enables_libvirt", True) or before) and (enabled := _enabled_units_of_libvirt()):
            subprocess.run(["systemctl", "disable", *enabled], check=True, capture_output=True)


def _enabled_units_of_libvirt() -> list[str]:
    if not shutil.which("systemctl"):
        return []
    argv = ["systemctl", "list-unit-files", "--state=enabled", "--no-legend", "libvirt*", "virt*d.*", "virt*d-*"]
    return [line.split()[0] for line in subprocess.run(argv, capture_output=True, text=True).stdout.splitlines()]
