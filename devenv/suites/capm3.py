"""`e2e capm3`: CAPM3's suite, through its scripts/ci-e2e.sh, which builds a host lab by calling devenv back."""

import getpass
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from devenv.backends import commands, git
from devenv.backends.files import PRIVATE, File, remove
from devenv.components.releases import contracts_in
from devenv.config import places, trains
from devenv.config.exporting import without_derived
from devenv.core import facts, kinds
from devenv.documents import SuiteResult
from devenv.engine.modes import make_folder
from devenv.errors import HostError, UsageError
from devenv.suites import ginkgo
from devenv.suites.run import SETTING, Run, has_own_lab, require_fit_for_results
from devenv.workflows import down, load, running
from devenv.workflows.target import Target

SUITE = "capm3"
SCRIPT = "scripts/ci-e2e.sh"
USUAL_LABEL = "basic"
LIBRARIES = "common", "images", "ironic_basic_auth", "ironic_tls_setup", "network", "releases"


def run(target: Target, arguments: Sequence[str] = (), output: Path | None = None) -> SuiteResult:
    label, arguments = ginkgo.split_label_filter(arguments)
    was_up = has_own_lab(target, SUITE)
    settings = load.resolve(target, {}).settings
    home = places.xdg_folder("XDG_DATA_HOME", target.environ) / "devenv" / target.lab
    output, work = (output or home / "results").absolute(), home / "suite"
    _validate(settings.capm3path, label, output)

    if was_up:  # A host lab has no `reset`.
        down.down(target)
    remove(work)
    make_folder(work, PRIVATE)  # The script writes Ironic's password and key into it.
    git.Checkout(settings.capm3path).copy_with_edits_committed(work / "capm3")  # The script edits files in place.
    _stand_in_for_dev_env(work / "dev-env")

    this = Run(target, SUITE, output, {})
    train = trains.name_of(max(contracts_in((settings.capm3path / "metadata.yaml").read_text())))
    environ = {"USER": getpass.getuser(), "CAPM3RELEASEBRANCH": train, "IPAMRELEASEBRANCH": train}
    environ |= without_derived(settings.variables) | _own_config_folder(work, target.environ)
    environ |= {
        SETTING: SUITE,
        "DEVENV_LAB": target.lab,
        "M3_DEV_ENV_PATH": str(work / "dev-env"),
        "FORCE_REPO_UPDATE": "false",
        "ARTIFACTS": str(this.artifacts),
        "GINKGO_FOCUS": label or USUAL_LABEL,
        # The Makefile has no variable for more arguments, but uses this one bare.
        "GINKGO_NOCOLOR": f"true {ginkgo.as_words([f'--output-dir={this.artifacts}', *arguments])}",
    }
    environ.pop("CONFIG", None)  # The script's own config file must count.
    try:
        return this.through([(["make", "--no-print-directory", "-C", str(work / "capm3"), "test-e2e"], environ)])
    finally:
        _leave_to_down(target, work)


def _validate(checkout: Path, label: str, output: Path) -> None:
    for name in SCRIPT, "metadata.yaml":
        if not (checkout / name).is_file():
            raise UsageError(f"{checkout} lacks {name}", hint="Set CAPM3PATH to a checkout of CAPM3.")
    if "M3_DEV_ENV_PATH" not in (checkout / SCRIPT).read_text():
        raise UsageError(
            f"{checkout / SCRIPT} builds a lab of its own, as it does from CAPM3 1.15 on",
            hint="Run `make test-e2e` there, or give its Go tests a host lab's $E2E_BMCS_CONFIG yourself.",
        )
    if not re.fullmatch(r"[\w-]*", label):
        raise UsageError(f"the script shapes the lab by one label, such as {USUAL_LABEL}, and {label!r} is not one")
    if not commands.find_program("make"):
        raise HostError("make is not installed, and is needed to run the suite", hint="Install GNU make.")
    require_fit_for_results(output)


def _stand_in_for_dev_env(folder: Path) -> None:
    """The files of metal3-dev-env that the script uses. An installed devenv has no checkout that could serve."""
    devenv = shlex.join([sys.executable, "-m", "devenv"])
    File(folder / "Makefile", f"all:\n\t{devenv.replace('$', '$$')} up\n").write()
    text = f"""eval "$(cd {shlex.quote(str(folder))} && {devenv} env || echo "return $?")"\n"""
    for name in LIBRARIES:
        File(folder / f"lib/{name}.sh", text).write()


def _own_config_folder(work: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The script would overwrite the user's clusterctl.yaml. Go must still find its own settings."""
    go = environ.get("GOENV") or str(places.xdg_folder("XDG_CONFIG_HOME", environ) / "go/env")
    return {"XDG_CONFIG_HOME": str(work / "config"), "GOENV": go}


def _leave_to_down(target: Target, work: Path) -> None:
    """The lab's settings name files in `work`, so it stays as long as the lab does."""
    with running.changing(target):
        if facts.is_up(ledger := facts.read_ledger(target.state_folder)):
            ledger.claim(kinds.PATH, work)
        else:
            remove(work)
