"""Pruning the packages that the real uv has kept."""

import subprocess
import zipfile
from functools import partial

from uv import find_uv_bin

from devenv import Lab
from devenv.backends.cache import Artifact, fingerprint
from devenv.workflows import running
from devenv.workflows.target import Target


def install(cache, packages, folder):
    for name in packages:
        wheel, info = folder / f"{name}-1-py3-none-any.whl", f"{name}-1.dist-info"
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr(f"{name}.py", f"# {folder.name}")
            archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            archive.writestr(f"{info}/RECORD", "")
        options = "--offline", "--quiet", f"--cache-dir={cache / 'uv'}", f"--target={folder}"
        subprocess.run([find_uv_bin(), "pip", "install", *options, wheel], check=True)


def test_old_builds_of_ironic_go_and_its_libraries_stay_while_an_environment_does(tmp_path):
    cache = tmp_path / "cache"
    environ = {"HOME": str(tmp_path), "DEVENV_CACHE_DIR": str(cache)}
    build = partial(install, cache, ["ironic", "library"])
    old, new = (Artifact("ironic", cache / "ironic" / fingerprint(edit), build) for edit in ("old", "new"))
    old.ensure()
    new.ensure()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=new.path):
        Lab(environ=environ).cache_prune()
    assert {file.name for file in (cache / "uv").rglob("*.py")} == {"library.py"}
    assert (new.path / "ironic.py").read_text() == f"# {new.path.name}"

    with running.changing(Target("building", environ=environ)):
        assert new.ready
        assert Lab(environ=environ).cache_prune()["removed"] == []
    Lab(environ=environ).cache_prune()
    assert list(cache.rglob("*.py")) == []
