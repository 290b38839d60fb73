"""Runs one of devenv's playbooks on this machine."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from devenv.errors import DevenvError
from devenv.resources import PLAYBOOKS

TIMEOUT_SECONDS = 3600


def play(name: str, variables: dict[str, Any], *, purpose: str, hint: str = "") -> None:
    """Run a playbook with these variables. `purpose` completes "cannot ..." in the error."""
    with tempfile.TemporaryDirectory(prefix="devenv-ansible-") as home:
        failure = _run(PLAYBOOKS / f"{name}.yml", variables, Path(home))
    if failure is not None:
        quoted = [f"  {line}" for line in failure.splitlines() if line.strip()][-25:]
        raise DevenvError("\n".join([f"cannot {purpose}:", *quoted]), hint=hint)


def _run(playbook: Path, variables: dict[str, Any], home: Path) -> str | None:
    """Return what went wrong, if anything did."""
    failure_file = home / "failure.json"
    variables = variables | {"failure_file": str(failure_file), "ansible_python_interpreter": sys.executable}
    (home / "ansible.cfg").touch()
    try:
        result = subprocess.run(
            [sys.executable, "-m", "ansible.cli.playbook", playbook, "-e", json.dumps(variables)],
            cwd=home,
            env=_environment(home),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"Ansible did not end in {TIMEOUT_SECONDS} s"
    if failure_file.exists():
        task = json.loads(failure_file.read_text())
        failed = next((item for item in task.get("results", []) if isinstance(item, dict) and item.get("failed")), task)
        return "\n".join(str(failed.get(key, "")) for key in ("stdout", "stderr", "failures", "msg"))
    return result.stdout + result.stderr if result.returncode else None


def _environment(home: Path) -> dict[str, str]:
    """This process's environment, less the user's Ansible settings, and with root's files kept under `home`."""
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
        "ANSIBLE_PIPELINING": "true",
    }
