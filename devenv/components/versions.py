"""Names such as tags and branches, resolved once. The lab keeps its answers; the cache keeps the latest."""

import re
import threading
from collections.abc import Callable
from pathlib import Path

from devenv.backends.cache import fingerprint
from devenv.backends.downloads import shown
from devenv.backends.files import File
from devenv.engine import scope
from devenv.errors import DevenvError, InterruptError
from devenv.phases.site import Site

FACT = "versions"
NEVER_MOVES = re.compile(r"[ :@](v\d+\.\d+\.\d+[\w.+-]*|[0-9a-f]{40,64})$")
_RECORDING = threading.Lock()


class Versions:
    """A key ends with the name to resolve: `quay.io/metal3-io/ironic:main`, or a repository, a space and a ref."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._answers: dict[str, str] = {}

    def known(self, key: str) -> str | None:
        """The answer, unless it takes the network. A new lab asks anew about a name that moves."""
        if answer := self._answers.get(key) or self._site.ledger.fact(FACT, {}).get(key):
            return str(answer)
        return None if self._site.online and not NEVER_MOVES.search(key) else self._noted(key)

    def resolve(self, key: str, ask: Callable[[], str]) -> str:
        self._answers[key] = self.known(key) or self._asked(key, ask)
        return self._answers[key]

    def refresh(self, key: str, ask: Callable[[], str]) -> None:
        self._answers[key] = self._asked(key, ask)

    def record(self, answers: dict[str, str] | None = None) -> None:
        """Make the lab keep what was resolved, through `down` too."""
        with _RECORDING:
            ledger = self._site.ledger
            ledger.record(**{FACT: ledger.fact(FACT, {}) | self._answers | (answers or {})})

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
        return self._site.settings.devenv_cache_dir / "versions" / fingerprint(key)
