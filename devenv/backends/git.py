"""Checkouts, which are only ever read, and our own clones, which the cache keeps by repository and commit."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import CommandError, environment, run
from devenv.backends.downloads import shown
from devenv.backends.files import remove, stamp
from devenv.errors import DevenvError, UsageError

COMMIT = re.compile(r"[0-9a-f]{7,40}")
# No prompt for a password, which nobody would see, and no refresh of the user's index.
QUIET = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
OUR_COMMIT = ("-c", "user.name=devenv", "-c", "user.email=devenv@localhost", "commit", "--no-verify", "--no-gpg-sign")


def _git(folder: Path, *arguments: str) -> str:
    # Unlike every other program here, git does not read SSL_CERT_FILE.
    given = environment()
    trusted = {"GIT_SSL_CAINFO": path} if (path := given.get("GIT_SSL_CAINFO") or given.get("SSL_CERT_FILE")) else {}
    return run(["git", *arguments], cwd=folder, env=QUIET | trusted, timeout=1800)


class Checkout:
    """A folder of source code as it was when first asked about. It need not be a git repository."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Before Python 3.12, cached_property has one lock for all instances, so git would run for one at a time.
        self._asking = threading.RLock()
        self._commit_once, self._edits_once = cache(partial(self.commit_of, "HEAD")), cache(self._find_edits)

    @property
    def commit(self) -> str:
        """The commit of HEAD, or an empty string outside a repository."""
        with self._asking:
            return self._commit_once()

    @property
    def is_dirty(self) -> bool:
        return bool(self.commit and self._edits)

    def commit_of(self, ref: str) -> str:
        if not (self.folder / ".git").exists():
            return ""
        try:
            return _git(self.folder, "rev-parse", "--verify", "--quiet", "--end-of-options", ref + "^{commit}").strip()
        except CommandError:
            return ""

    def require_commit(self, setting: str, commit: str) -> None:
        """Fail unless the checkout is at `commit`, which `setting` asks for. HEAD stands for any commit."""
        if commit != "HEAD" and not (self.commit and self.commit_of(commit) == self.commit):
            raise UsageError(
                f"{setting} is {commit}, but {self.folder} is at {self.commit[:12] or 'no commit'}",
                hint="devenv never changes your checkout. Check that commit out, or unset the setting.",
            )

    def revision(self, *, ignoring: tuple[str, ...] = ()) -> str:
        """A digest that changes with every edit, committed or not, except to files that end as in `ignoring`."""
        edits = (f"{name!a} {stamp}" for name, stamp in self._edits.items() if not name.endswith(ignoring))
        return fingerprint(self.commit, *edits)

    def copy_with_edits_committed(self, target: Path) -> None:
        remove(target)
        if not self.commit:
            shutil.copytree(self.folder, target, symlinks=True)
            return
        _git(self.folder, "clone", "--quiet", "--no-hardlinks", ".", str(target))
        if self.is_dirty:
            _git(target, f"--work-tree={self.folder}", "add", "--all")
            _git(target, *OUR_COMMIT, "--allow-empty", "--message=Uncommitted edits")
            _git(target, "reset", "--hard")

    @property
    def _edits(self) -> dict[str, str]:
        with self._asking:
            return self._edits_once()

    def _find_edits(self) -> dict[str, str]:
        if self.commit:
            status = _git(self.folder, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
            names = [entry[3:] for entry in status.split("\0") if entry]
        else:
            names = list(self._walk())
        return {name: stamp(self.folder / name) for name in sorted(names)}

    def _walk(self) -> Iterator[str]:
        for parent, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            yield from (str(Path(parent, name).relative_to(self.folder)) for name in files)


def short_name(commit: str, *, dirty: bool) -> str:
    return f"{commit[:12]}-dirty" if dirty else commit[:12]


def remote_commit(repository: str, ref: str) -> str:
    """The commit that a branch or tag names now. A commit names itself."""
    try:
        listed = _git(Path("/"), "ls-remote", "--", repository, ref, ref + "^{}")
    except CommandError as error:
        raise DevenvError(f"cannot ask {shown(repository)} for {ref}: {error.message}") from error
    commits = {name: commit for commit, name in map(str.split, listed.splitlines())}
    for name in f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", f"refs/{ref}", ref:
        if name in commits:
            return commits[name]
    if COMMIT.fullmatch(ref):
        return ref
    raise DevenvError(f"{shown(repository)} has no branch or tag named {ref}")


def clone(cache_folder: Path, repository: str, commit: str) -> Artifact:
    """A clone of one commit, with the checkout in the artifact's subfolder `tree`."""
    folder = cache_folder / "clones" / f"{fingerprint(repository)}-{commit}"
    return Artifact(f"{shown(repository)} at {commit[:12]}", folder, partial(_clone, repository, commit))


def _clone(repository: str, commit: str, folder: Path) -> None:
    _git(folder, "init", "--quiet", "tree")
    git = partial(_git, folder / "tree")
    try:
        git("fetch", "--quiet", "--depth=1", "--", repository, commit)
    except CommandError:  # Only a whole commit name can be fetched by itself, and not from every server.
        git("fetch", "--quiet", "--tags", "--", repository, "+refs/heads/*:refs/remotes/origin/*")
    if not Checkout(folder / "tree").commit_of(commit):
        raise DevenvError(f"{shown(repository)} has no commit {commit}")
    git("checkout", "--quiet", "--detach", commit)
