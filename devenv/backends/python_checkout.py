"""A user's checkout of a Python project, which is only ever read."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from devenv.backends.cache import fingerprint
from devenv.backends.commands import CommandError, run
from devenv.errors import HostError, UsageError


@dataclass(frozen=True)
class PythonCheckout:
    folder: Path

    def __post_init__(self) -> None:
        if not any((self.folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
            raise UsageError(f"{self.folder} is not a Python project: it has no pyproject.toml or setup.py")

    def fingerprint(self, prefixes: tuple[str, ...]) -> str:
        """A digest that changes with every edit to the files whose names begin so, unless git ignores them."""
        names = (name for name in self.files if name.startswith(prefixes))
        return fingerprint(*(part for name in names for part in (os.fsencode(name), self.folder / name)))

    @contextlib.contextmanager
    def copy(self, parent: Path) -> Iterator[Path]:
        """A throw-away copy to build in, because building writes to the tree."""
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            for name in self.files:
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.folder / name, Path(scratch, name))
            # pbr packages only those data files that git knows.
            run(["git", "init", "--quiet", scratch])
            run(["git", "add", "--force", "--intent-to-add", "."], cwd=Path(scratch))
            yield Path(scratch)

    def version(self) -> str:
        """The last release before this code."""
        described = self._git("describe", "--tags", "--abbrev=0", "--match=[0-9]*.*")
        with contextlib.suppress(OSError):
            described += (self.folder / "PKG-INFO").read_text(errors="replace")
        release = re.search(r"^(?:Version: )?(\d+\.\d+\.\d+)", described, re.MULTILINE)
        # A shallow clone has no tags, and must still satisfy whatever asks for a recent release.
        return release[1] if release else "999.0.0"

    @cached_property
    def files(self) -> list[str]:
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = listed.split("\0") if listed else self._walk()
        return sorted({name for name in names if (self.folder / name).is_file()})

    def _walk(self) -> Iterator[str]:
        for parent, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if not re.fullmatch(r"\..*|__pycache__|.*\.egg-info", name)]
            yield from (str(Path(parent, name).relative_to(self.folder)) for name in files if name != ".git")

    def _git(self, *arguments: str) -> str:
        """git's answer, or nothing if this is no repository that it can read."""
        if (self.folder / ".git").exists():
            with contextlib.suppress(CommandError, HostError):
                return run(["git", *arguments], cwd=self.folder)
        return ""
