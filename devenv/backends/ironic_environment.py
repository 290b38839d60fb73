"""The Python environment that Ironic and the BMC emulators run in."""

import os
import re
import tempfile
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import CommandError, run
from devenv.backends.python_checkout import PythonCheckout
from devenv.backends.python_environment import Uv, base_python
from devenv.engine import scope
from devenv.errors import UsageError
from devenv.resources import PINS

EMPTY_DATABASE = "empty.sqlite"
# An edit to these needs a new environment: they give the requirements, the entry points and the database's schema.
INSTALLED = (
    *("pyproject.toml", "setup.", "requirements.txt"),
    *("ironic/db/sqlalchemy/models.py", "ironic/db/sqlalchemy/alembic/"),
)
# In an environment of checkouts, this variable names a folder whose packages shadow the installed ones.
NEWER_CODE = "DEVENV_IRONIC_CODE"
SHADOWING = f"import os, sys; sys.path[:0] = filter(None, [os.environ.get('{NEWER_CODE}')])\n"


def ironic_environment(
    cache: Path, *, version: str | None, source: Path | None, sushy_source: Path | None, emulators: bool
) -> Artifact:
    """A folder with bin/python, bin/ironic and empty.sqlite, which keeps working when it is moved.

    `source` is a checkout of Ironic and beats `version`; `sushy_source` is one of sushy, Ironic's Redfish library.
    """
    checkouts = [PythonCheckout(folder) for folder in (source, sushy_source) if folder]
    ironic = _requirement(version)
    if not checkouts and ironic == _requirement(None):
        requirements = (PINS / ("ironic-with-emulators.txt" if emulators else "ironic.txt")).read_text()
    else:
        requirements = (PINS / "ironic.in").read_text().replace(_requirement(None), "" if source else ironic)
        requirements += (PINS / "emulators.in").read_text() if emulators else ""
    inputs = fingerprint(str(base_python()), requirements, *(one.fingerprint(INSTALLED) for one in checkouts))
    ironic_checkout = checkouts[0] if source else None
    recipe = Recipe(Uv(cache), requirements, version or pinned_version(), ironic_checkout, checkouts)
    return Artifact("ironic", cache / "ironic" / inputs, recipe.build)


def pinned_version() -> str:
    return (PINS / "ironic.in").read_text().partition("\nironic==")[2].split()[0]


def _major(version: str) -> int:
    return int(version.removeprefix("v").partition(".")[0])


def _requirement(version: str | None) -> str:
    pinned = pinned_version()
    wanted = (version or pinned).removeprefix("v")
    if not re.fullmatch(r"[0-9]+(\.[0-9]+){0,2}", wanted):
        raise UsageError(f"{version!r} is not a version of Ironic", hint="Write it as 37, 37.0 or 37.0.0.")
    if f"{pinned}.".startswith(f"{wanted}."):
        wanted = pinned
    return f"ironic=={wanted}" if wanted.count(".") == 2 else f"ironic=={wanted}.*"


@dataclass(frozen=True)
class Recipe:
    uv: Uv
    requirements: str
    version: str
    source: PythonCheckout | None
    checkouts: Sequence[PythonCheckout]

    def build(self, folder: Path) -> None:
        self.uv.create(folder)
        wheels = [self._build_wheel(checkout, folder) for checkout in self.checkouts]
        scope.activity("installing Ironic")
        major = _major(self.source.version() if self.source else self.version)
        if major < _major(pinned_version()):
            self._install_as_released(f"ironic=={major}.0.0", folder)
        (folder / "requirements.txt").write_text(self.requirements)
        # uv checks the hashes of the requirements that have some, and keeps what is installed if it fits.
        self.uv.install(folder, "--requirement", "requirements.txt", *wheels)
        if self.checkouts:
            (next(folder.glob("lib/*/site-packages")) / "devenv.pth").write_text(SHADOWING)
        scope.activity("creating Ironic's database")
        _create_database(folder)

    def _install_as_released(self, release: str, folder: Path) -> None:
        """Install the libraries of a release's day, since an older Ironic may not even start with today's."""
        compile_one = ["pip", "compile", "--python", "bin/python", "--no-deps", "--format", "pylock.toml", "-"]
        (package,) = tomllib.loads(self.uv.run(folder, *compile_one, stdin=release))["packages"]
        # Some mirrors do not tell when a file was published.
        if published := [wheel["upload-time"] for wheel in package.get("wheels", []) if "upload-time" in wheel]:
            self.uv.install(folder, f"--exclude-newer={published[0] + timedelta(days=1):%Y-%m-%d}", release)

    def _build_wheel(self, checkout: PythonCheckout, folder: Path) -> Path:
        scope.activity(f"building {checkout.folder}")
        with checkout.copy(folder) as copy:
            pbr = {"PBR_VERSION": checkout.version(), "SKIP_GENERATE_AUTHORS": "1", "SKIP_WRITE_GIT_CHANGELOG": "1"}
            self.uv.run(copy, "build", "--wheel", "--python", base_python(), "--out-dir", ".wheel", env=pbr)
            wheel = next((copy / ".wheel").glob("*.whl"))
            return wheel.rename(folder / wheel.name)


def _create_database(folder: Path) -> None:
    """Copying an empty database is much quicker than creating the schema for each lab."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        config = Path(scratch, "ironic.conf").absolute()
        config.write_text(f"[database]\nconnection = sqlite:///{EMPTY_DATABASE}\nsqlite_synchronous = false\n")
        # oslo.config lets the user's OS_* variables beat the file, and stevedore keeps a cache.
        clean = ["env", "-i", f"PATH={os.defpath}", f"XDG_CACHE_HOME={config.parent}"]
        try:
            run([*clean, "bin/ironic-dbsync", "--config-file", config, "create_schema"], cwd=folder)
        except CommandError as error:
            raise CommandError("Ironic was installed, but cannot create its database:", error.output) from error
