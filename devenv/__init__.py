"""Build a Metal3 bare-metal lab with one command and remove it with another. `Lab` is the Python interface."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from devenv.api import Lab

__all__ = ["Lab"]


def __getattr__(name: str) -> object:
    """The command line and the helper start from this package too, and must not pay for the API's imports."""
    if name != "Lab":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from devenv.api import Lab

    return Lab
