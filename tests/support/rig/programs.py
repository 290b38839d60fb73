"""The pinned programs, those of the node image included."""

from devenv.backends import tools
from tests.support.rig.paths import CACHE


def program(name):
    """The program's path, downloaded if need be."""
    find = tools.tool if name in tools.package_by_program() else tools.pinned_program
    return find(name, CACHE).ensure().resolve()
