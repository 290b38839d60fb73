"""Pinned programs: the product's own, and those that only the fixtures need."""

import functools
import tomllib

from devenv.backends import tools
from devenv.backends.cache import Artifact, fingerprint
from tests.support.rig.paths import BUILDS, CACHE, DATA

PINS = tomllib.loads((DATA / "tools.toml").read_text())


def program(name):
    """The program's path, downloaded if need be."""
    for package_name, pin in PINS.items():
        if name in pin["programs"]:
            package = tools.Package(package_name, **pin)
            folder = BUILDS / f"{package.label}-{fingerprint(package.sha256, *package.programs)}"
            return Artifact(name, folder, functools.partial(tools.install, package, BUILDS)).ensure() / "bin" / name
    tool = tools.tool(name, CACHE)
    if tool.artifact:
        tool.artifact.ensure()
    return tool.path.resolve()
