"""Writing a file so that a reader, or a crash, finds either the old content or the new."""

import glob
import os
import tempfile
from pathlib import Path

from devenv.engine.modes import make_folder

# Tells a draft from the user's own hidden files, such as an editor's.
DRAFT = ".devenv-draft"


def write_atomically(path: Path, content: bytes, mode: int = 0o644, *, durable: bool = False) -> None:
    """`durable` also survives a power cut, at the price of waiting for the disk."""
    make_folder(path.parent)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=DRAFT)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            os.fchmod(descriptor, mode)
            if durable:
                file.flush()
                os.fsync(descriptor)
        Path(temporary).replace(path)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise


def draft_of(path: Path) -> Path:
    """For a file that is too large to write in one call. The next attempt takes the place of a killed one."""
    return path.with_name(f".{path.name}.part{DRAFT}")


def drafts(path: Path) -> list[Path]:
    """What writes of `path` have left beside it, because they were killed."""
    return list(path.parent.glob(f".{glob.escape(path.name)}.*{DRAFT}"))
