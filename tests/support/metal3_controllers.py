"""Metal3's own controllers. DEVENV_TEST_CONTROLLERS names a folder with their checkouts, and their binaries in bin/."""

import os
import re
import subprocess
from pathlib import Path

from devenv.model.controllers import ALL
from tests.support import widgets

FOLDER = os.environ.get("DEVENV_TEST_CONTROLLERS")
WHY_NOT = "DEVENV_TEST_CONTROLLERS names no folder of controller binaries and checkouts"
CHECKOUTS = {
    "BMOPATH": "baremetal-operator",
    "CAPM3PATH": "cluster-api-provider-metal3",
    "IPAMPATH": "ip-address-manager",
    "CAPIPATH": "cluster-api",
}


def real_settings():
    if not FOLDER:
        raise SystemExit(WHY_NOT)
    binaries = {f"{controller.name.upper()}_BINARY": Path(FOLDER, "bin", controller.name) for controller in ALL}
    return binaries | {name: Path(FOLDER, checkout) for name, checkout in CHECKOUTS.items()} | widgets.NOTHING_IN_REACH


def build_capm3_from_a_copy(lab):
    """Returns the copy, which may be edited."""
    copy = lab.folder / "capm3"
    subprocess.run(
        ["git", "clone", "--quiet", "--config=advice.detachedHead=false", "--shared", lab.settings["CAPM3PATH"], copy],
        check=True,
    )
    cache = widgets.private_cache(lab.folder / "cache")
    lab.set(CAPM3_BINARY=None, CAPM3_RUN_LOCAL="true", CAPM3PATH=copy, DEVENV_CACHE_DIR=cache)
    return copy


def edit_log_line(checkout, words):
    main = checkout / "main.go"
    main.write_text(re.sub(r'"[Ss]tarting manager[^"]*"', f'"starting manager, {words}"', main.read_text()))
