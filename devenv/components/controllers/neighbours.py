"""The folders beside a checkout from which Go takes modules, because go.mod or go.work says so."""

import contextlib
import re
from pathlib import Path

from devenv.backends import git
from devenv.backends.cache import fingerprint

# After `=>` or `use`, or alone on a line of a `use` block.
LOCAL_MODULE = re.compile(r"(?:=>|^\s*use|^)\s*\"?((?:\.\.?)?/[^\s\"/][^\s\"]*)", re.MULTILINE)


def revision(checkout: Path) -> str:
    """Changes with every edit in one of them."""
    workspace = next((path for folder in (checkout, *checkout.parents) if (path := folder / "go.work").exists()), None)
    folders: set[Path] = set()
    for file in filter(None, (checkout / "go.mod", workspace)):
        with contextlib.suppress(OSError):
            folders |= {
                (file.parent / name).resolve() for name in LOCAL_MODULE.findall(file.read_text(errors="replace"))
            }
    outside = sorted(folder for folder in folders if not folder.is_relative_to(checkout.resolve()))
    return fingerprint(*(git.Checkout(folder).revision() for folder in outside))
