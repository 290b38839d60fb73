"""A lab's copy of the Python packages in the user's checkouts, which shadows what an environment has installed.

Only the edited files are copied. Running from the checkout itself would write there, and would pick up half an edit.
"""

import os
import shutil
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from devenv.backends.cache import fingerprint
from devenv.backends.files import File, stamp
from devenv.backends.python_checkout import PythonCheckout
from devenv.engine import Change
from devenv.errors import DevenvError


class CodeCopy:
    """`packages` has each checkout by the name of its package. They are taken as they are when first looked at."""

    def __init__(self, folder: Path, packages: Mapping[str, PythonCheckout]) -> None:
        self.folder, self._packages = folder, packages

    @cached_property
    def _originals(self) -> dict[str, tuple[Path, str]]:
        """Each file and its stamp, by its name in the copy."""
        return {
            name: (checkout.folder / name, stamp(checkout.folder / name))
            for package, checkout in self._packages.items()
            for name in checkout.files
            if name.startswith(f"{package}/") and not name.startswith(f"{package}/tests/")
        }

    @cached_property
    def revision(self) -> str:
        """Of the checkouts."""
        return fingerprint(ascii(self._originals))

    @property
    def copied_revision(self) -> str:
        """Empty if there is no whole copy."""
        return self._marker.read_text() if self._marker.exists() else ""

    @property
    def _marker(self) -> Path:
        return self.folder / "revision"

    def ensure_current(self) -> Iterator[Change]:
        if self.revision != self.copied_revision:
            yield Change("update", f"the lab's copy of {' and '.join(self._packages)}", self._copy)

    def _copy(self) -> None:
        """Nothing is copied unless all of it compiles."""
        edited = {name: path for name, (path, now) in self._originals.items() if stamp(self.folder / name) != now}
        # The time is read first, so that a file that is saved just now is copied again the next time.
        contents = {name: (path.stat().st_mtime_ns, path.read_bytes()) for name, path in edited.items()}
        for name, (_, content) in contents.items():
            _require_compiles(edited[name], content)
        self._marker.unlink(missing_ok=True)
        self._remove_all_but(self._originals.keys() - edited.keys())
        for name, (written, content) in contents.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            os.utime(path, ns=(written, written))
        File(self._marker, self.revision).write()

    def _remove_all_but(self, kept: set[str]) -> None:
        """Bytecode goes with its source, since Python would miss a second edit within one second."""
        folders = {str(parent) for name in kept for parent in Path(name).parents}
        for parent, inner, files in os.walk(self.folder):
            here = os.path.relpath(parent, self.folder)
            for name in [name for name in inner if os.path.normpath(f"{here}/{name}") not in folders]:
                inner.remove(name)
                if name != "__pycache__":
                    shutil.rmtree(Path(parent, name))
            for gone in (Path(parent, name) for name in files if f"{here}/{name}" not in kept):
                for path in gone, *Path(parent, "__pycache__").glob(f"{gone.stem}.*.pyc"):
                    path.unlink()


def _require_compiles(path: Path, content: bytes) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            if path.suffix == ".py":
                compile(content, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        line, reason = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise DevenvError(f"{path}:{line}: {reason}", hint="What was running was left as it is.") from error
