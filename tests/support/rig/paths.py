"""Where the rig keeps things."""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
DATA = Path(__file__).with_name("data")
CACHE = Path(os.environ.get("DEVENV_CACHE_DIR") or Path.home() / ".cache/devenv").resolve()
BUILDS = CACHE / "rig"
MACHINES = BUILDS / "machines"


def shared_with_machines():
    """The folders that a machine sees even where they lie under its own /opt, /root or /tmp."""
    folders = [CHECKOUT, CHECKOUT.parent / "shared", CACHE, sys.prefix, sys.base_prefix]
    folders.append(os.environ.get("DEVENV_TEST_CONTROLLERS") or CHECKOUT)
    if os.environ.get("DEVENV_TEST_CONTROLLERS"):  # Upstream's suites are compiled where they run.
        folders += subprocess.check_output(["go", "env", "GOMODCACHE", "GOCACHE"], text=True).splitlines()
    return sorted({Path(folder).resolve() for folder in folders if Path(folder).is_dir()})
