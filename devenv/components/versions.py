"""Names such as tags and branches, resolved once. The lab keeps its answers; the cache keeps the latest."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from devenv.backends import git
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import shown
from devenv.backends.files import File
from devenv.core import Context, InContext, facts
from devenv.engine import Change, Work, scope
from devenv.errors import DevenvError, InterruptError

NEVER_MOVES = re.compile(r"[ :@](v\d+\.\d+\.\d+[\w.+-]*|[0-9a-f]{40,64})$")


@dataclass
class Versions(InContext):
    """A key ends with the name to resolve: `quay.io/metal3-io/ironic:main`, or a repository, a space and a ref."""

    _answers: dict[str, str] = field(default_factory=dict)

    def known(self, key: str) -> str | None:
        """The answer, unless it takes the network. A new lab asks anew about a name that moves."""
        if answer := self._answers.get(key) or self.ledger.get(facts.VERSIONS).get(key):
            return answer
        return None if self.context.online and not NEVER_MOVES.search(key) else self._noted(key)

    def resolve(self, key: str, ask: Callable[[], str]) -> str:
        self._answers[key] = self.known(key) or self._asked(key, ask)
        return self._answers[key]

    def refresh(self, key: str, ask: Callable[[], str]) -> None:
        self._answers[key] = self._asked(key, ask)

    def record(self, key: str) -> None:
        """Make the lab keep the answer, if there is one, through `down` too."""
        if answer := self.known(key):
            self.ledger.update(facts.VERSIONS, lambda versions: versions | {key: answer})

    def _asked(self, key: str, ask: Callable[[], str]) -> str:
        try:
            answer = ask()
        except InterruptError:
            raise
        except DevenvError:
            if not (earlier := self._noted(key)):
                raise
            scope.notice(f"{shown(key)} is out of reach; using what the cache has")
            return earlier
        File(self._note(key), answer).write()
        return answer

    def _noted(self, key: str) -> str | None:
        return self._note(key).read_text() if self._note(key).exists() else None

    def _note(self, key: str) -> Path:
        return self.settings.devenv_cache_dir / "versions" / fingerprint(key)


class Clone:
    """Our own clone of a branch, tag or commit, which the cache keeps."""

    def __init__(self, context: Context, repository: str, ref: str) -> None:
        self.key = f"{repository} {ref}"
        self._context, self._repository, self._versions = context, repository, Versions(context)
        self._ask = partial(git.remote_commit, repository, ref)

    @property
    def folder(self) -> Path | None:
        """None until it has been fetched."""
        commit = self._versions.known(self.key)
        return self._artifact(commit).path / "tree" if commit and self._artifact(commit).ready else None

    def refresh(self) -> None:
        """Move on to what the ref names now."""
        self._versions.refresh(self.key, self._ask)

    def ensure_fetched(self) -> Work:
        def fetch() -> None:
            self._artifact(self._versions.resolve(self.key, self._ask)).ensure()

        if self.folder is None:
            yield Change("create", f"a clone of {shown(self._repository)} in the cache", fetch)

    def record(self) -> None:
        """A lab that `up` has yet to make gets no ledger for this."""
        if self._context.ledger.has(facts.SETTINGS):
            self._versions.record(self.key)

    def _artifact(self, commit: str) -> Artifact:
        return git.clone(self._context.settings.devenv_cache_dir, self._repository, commit)
