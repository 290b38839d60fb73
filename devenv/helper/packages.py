"""Installs system packages, as root, through playbooks/packages.yml."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from devenv.errors import DevenvError, UsageError
from devenv.resources import PLAYBOOKS

TIMEOUT_SECONDS = 3600
PACKAGE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]*[A-Za-z0-9]")


def main(request: dict[str, Any]) -> None:
    names = request.get("names")
    # Anything else could be an option, a template, a file or, with a final dash, a removal.
    if not isinstance(names, list) or not all(isinstance(name, str) and PACKAGE_NAME.fullmatch(name) for name in names):
        raise UsageError(f"{names!r} is not a list of package names")
    if not names:
        return
    with tempfile.TemporaryDirectory(prefix="devenv-ansible-") as home:
        failure = _run_playbook(names, Path(home))
    if failure is not None:
        quoted = [f"  {line}" for line in failure.splitlines() if line.strip()][-25:]
        raise DevenvError(
            "\n".join([f"cannot install {', '.join(names)}:", *quoted]),
            hint="Check that the package manager reaches its repositories, or install these packages yourself.",
        )


def _run_playbook(names: list[str], home: Path) -> str | None:
    """Return what went wrong, if anything did."""
    failure_file = home / "failure.json"
    variables = {"names": names, "failure_file": str(failure_file), "ansible_python_interpreter": sys.executable}
    (home / "ansible.cfg").touch()
    try:
        result = subprocess.run(
            [sys.executable, "-m", "ansible.cli.playbook", PLAYBOOKS / "packages.yml", "-e", json.dumps(variables)],
            cwd=home,
            env=_environment(home),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"the package manager did not end in {TIMEOUT_SECONDS} s"
    if failure_file.exists():
        task = json.loads(failure_file.read_text())
        return "\n".join(str(task.get(key, "")) for key in ("stdout", "stderr", "failures", "msg"))
    return result.stdout + result.stderr if result.returncode else None


def _environment(home: Path) -> dict[str, str]:
    """Ours, less the user's Ansible settings, and such that root writes nothing into the user's folders."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    # Package managers read only the lower-case names.
    proxies = {name.lower(): value for name, value in inherited.items() if name.endswith("_PROXY")}
    return {
        **proxies,
        **inherited,
        "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(home),
        "LC_ALL": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        "ANSIBLE_CONFIG": str(home / "ansible.cfg"),
        "ANSIBLE_HOME": str(home),
        "ANSIBLE_LOCAL_TEMP": str(home / "local"),
        "ANSIBLE_REMOTE_TEMP": str(home / "remote"),
        "ANSIBLE_LOCALHOST_WARNING": "false",
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        "ANSIBLE_NOCOLOR": "true",
    }
