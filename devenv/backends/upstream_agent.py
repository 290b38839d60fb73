"""An agent ramdisk that somebody else built: a published archive, or the user's own."""

import functools
import tempfile
from pathlib import Path

from devenv.backends.archives import extract
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import NotPublishedError, download_checked_if_possible, shown
from devenv.errors import DevenvError, UsageError

STEM = "ironic-python-agent"


def url_of(base_uri: str, flavor: str, branch: str) -> str:
    return f"{base_uri.rstrip('/')}/ipa-{flavor}-{branch.replace('/', '-')}.tar.gz"


def upstream_agent(cache: Path, *, base_uri: str, flavor: str, branch: str) -> Artifact:
    """The published agent. It is fetched once for each URL, so later builds of a branch are not noticed."""
    url = url_of(base_uri, flavor, branch)
    name = f"upstream-agent-{fingerprint(url)}"
    return Artifact("agent", cache / "images" / name, functools.partial(_fetch, url, cache / "downloads" / name))


def local_agent(cache: Path, folder: Path) -> Artifact:
    archive = folder / f"{STEM}.tar"
    if not archive.is_file():
        hint = f"Set LOCAL_IPA_PATH to the folder that holds {archive.name}."
        raise UsageError(f"USE_LOCAL_IPA is set, but there is no {archive}", hint=hint)
    # The archive is too large to read on every run.
    stat = archive.stat()
    inputs = fingerprint(f"{archive.resolve()} {stat.st_size} {stat.st_ctime_ns}")
    cached = cache / "images" / f"local-agent-{inputs}"
    return Artifact("agent", cached, functools.partial(_unpack, archive, str(archive)))


def _fetch(url: str, archive: Path, folder: Path) -> None:
    try:
        download_checked_if_possible(url, archive, [".sha256"])
    except NotPublishedError as error:
        raise DevenvError(error.message, hint="Check IPA_BASEURI, IPA_FLAVOR and IPA_BRANCH.") from error
    try:
        _unpack(archive, shown(url), folder)
    finally:
        archive.unlink()


def _unpack(archive: Path, origin: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as unpacked:
        extract(archive, Path(unpacked))
        for kind in ("kernel", "initramfs"):
            found = {path.resolve() for path in Path(unpacked).rglob(f"*.{kind}") if path.is_file()}
            if len(found) != 1:
                raise DevenvError(f"{origin} must hold one *.{kind} file, and holds {len(found)}")
            # The image server must be able to read it, whatever mode it was packed with.
            found.pop().rename(folder / f"{STEM}.{kind}").chmod(0o644)
