"""The Python packages that uv keeps for devenv, so that an edit of Ironic needs no download."""

from collections.abc import Mapping
from pathlib import Path

from devenv.backends.commands import run
from devenv.config import places

NAME = "uv"
# Each build of a checkout adds a copy of these.
REBUILT = ("ironic", "sushy")


def is_ours(cache: Path, environ: Mapping[str, str]) -> bool:
    """With DEVENV_CACHE_DIR=~/.cache, the folder is the user's own cache of uv."""
    folder = cache / NAME
    users = Path(environ.get("UV_CACHE_DIR") or places.xdg_folder("XDG_CACHE_HOME", environ) / NAME)
    has_served = (cache / "ironic").is_dir() or (cache / "boot-images").is_dir()
    return has_served and (folder / "CACHEDIR.TAG").is_file() and not folder.is_symlink() and folder != users.resolve()


def clean(cache: Path, *packages: str) -> None:
    """All packages, unless some are named. uv waits for its other processes, and environments keep their own files."""
    from uv import find_uv_bin

    run([find_uv_bin(), "cache", "clean", "--no-config", f"--cache-dir={cache / NAME}", *packages])
