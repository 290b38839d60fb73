"""Puts a program of the cache on every PATH, as a link in a folder of root's."""

from pathlib import Path
from typing import Any


def main(request: dict[str, Any]) -> None:
    link = Path(request["link"])
    if link.is_symlink():
        link.unlink()
    link.symlink_to(request["target"])
