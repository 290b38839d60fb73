"""Unpacking untrusted tar archives."""

import lzma
import os
import posixpath
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from devenv.backends.files import remove
from devenv.engine import scope
from devenv.errors import DevenvError


def extract(archive: Path, folder: Path) -> None:
    """Unpack a plain, gzip, bzip2 or xz tar as if `folder` were the root of the file system.

    Links are rewritten so that they stay inside it. Devices, owners and set-id bits are dropped.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        root = folder.resolve()
        with tarfile.open(archive) as tar:
            for member in tar:
                scope.checkpoint()
                _extract_member(tar, member, root)
    except (tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError) as error:
        reason = "it is not a tar archive" if "could not be opened" in str(error) else error
        raise DevenvError(f"cannot unpack {archive}: {reason}") from error


def _extract_member(tar: tarfile.TarFile, member: tarfile.TarInfo, root: Path) -> None:
    path = _place(member.name, root)
    if path == root or member.isdev() or (member.isdir() and path.is_dir()):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(path)
    if member.isdir():
        path.mkdir()
    elif member.issym():
        # A path that climbs only at its start, and no higher than the root, cannot be led outside by later links.
        target = posixpath.normpath(posixpath.join("/", path.parent.relative_to(root), member.linkname))
        path.symlink_to(os.path.relpath(root / target.lstrip("/"), path.parent))
    elif member.islnk():
        path.hardlink_to(_follow(_place(member.linkname, root), root))
    elif content := tar.extractfile(member):
        with path.open("xb") as file:
            shutil.copyfileobj(content, file, 1024 * 1024)
        path.chmod(member.mode & 0o755 | 0o600)


def _place(name: str, root: Path) -> Path:
    """The path for an archive's entry, with links followed in all but its last part."""
    relative = PurePosixPath(name.lstrip("/"))
    if ".." in relative.parts:
        raise tarfile.TarError(f"its entry {name!r} leads outside the folder")
    return _follow(root / relative.parent, root) / relative.name


def _follow(path: Path, root: Path) -> Path:
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        raise tarfile.TarError(f"{path} leads outside the folder")
    return real
