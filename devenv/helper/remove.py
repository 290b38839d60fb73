"""Removes a path of the lab's that the user cannot: containers write as root, and /opt is root's."""

import shutil
from pathlib import Path
from typing import Any


def main(request: dict[str, Any]) -> None:
    path = Path(request["path"])
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
