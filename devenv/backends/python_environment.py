"""Python environments in the cache, which uv makes."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from devenv.backends.commands import run


def base_python() -> Path:
    """The interpreter on which devenv's own environment rests."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


@dataclass(frozen=True)
class Uv:
    cache: Path

    def create(self, folder: Path) -> None:
        """The environment keeps working when it is moved."""
        self.run(folder, "venv", "--relocatable", "--no-project", "--python", base_python(), ".")

    def install(self, folder: Path, *arguments: str | Path) -> None:
        self.run(folder, "pip", "install", "--python", "bin/python", "--compile-bytecode", *arguments)

    def run(self, folder: Path, *arguments: str | Path, env: Mapping[str, str] | None = None, stdin: str = "") -> str:
        from uv import find_uv_bin

        options = ["--no-python-downloads", "--color=never", f"--cache-dir={self.cache.absolute() / 'uv'}"]
        return run([find_uv_bin(), *options, *arguments], cwd=folder, env=env, stdin=stdin, timeout=1800)
