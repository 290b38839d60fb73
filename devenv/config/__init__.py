"""From a shell config, the environment and flags to typed settings.

The names below load on first use, so that `devenv.config.places` costs no pydantic import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from devenv.config.exporting import exports, shell_exports
    from devenv.config.hardware import Hardware
    from devenv.config.loading import Request, Resolved, load, restore
    from devenv.config.settings import Settings

__all__ = ["Hardware", "Request", "Resolved", "Settings", "exports", "load", "restore", "shell_exports"]

_MODULES = {"Hardware": "hardware", "Settings": "settings", "exports": "exporting", "shell_exports": "exporting"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'loading')}"), name)
