"""libvirt-python in the cache. It must be compiled, so devenv is installed without it."""

import importlib.util
import re
import sys
from functools import partial
from pathlib import Path

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.python_environment import Uv, base_python
from devenv.resources import PINS

LOCK = PINS / "ironic-with-emulators.txt"


def built(cache: Path) -> Artifact:
    return Artifact(
        "libvirt-python", cache / "libvirt-python" / fingerprint(sys.version, _pin()), partial(_build, cache)
    )


def wanted(cache: Path) -> Artifact | None:
    """None if devenv's own environment has them."""
    artifact, found = built(cache), importlib.util.find_spec("libvirt")
    return None if found and not Path(str(found.origin)).is_relative_to(artifact.path.parent) else artifact


def look_in(folder: Path | str) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _pin() -> str:
    (pin,) = re.findall(r"^libvirt-python==(?:.*\\\n)*.*", LOCK.read_text(), re.MULTILINE)
    return str(pin)


def _build(cache: Path, folder: Path) -> None:
    options = "--target=.", "--compile-bytecode", "--require-hashes", "--requirement=-"
    Uv(cache).run(folder, "pip", "install", "--python", base_python(), *options, stdin=_pin())
