"""What a lab is and what it owns, kept outside its working folder so that `down` needs nothing else."""

import contextlib
import fcntl
import json
import os
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from devenv.engine.atomic import write_atomically
from devenv.errors import DevenvError

FORMAT = 1


class DamagedLedgerError(DevenvError):
    pass


@dataclass(frozen=True)
class Resource:
    """Something that the lab made. Its kind selects the code that removes it."""

    kind: str
    name: str
    details: dict[str, Any] = field(default_factory=dict, compare=False)


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "ledger.json"
        self._facts: dict[str, Any] = {}
        self._resources: list[Resource] = []
        self._mutex = threading.RLock()

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        """The ledger in `folder`, or an empty one. Nothing is written until something is recorded."""
        ledger = cls(folder)
        try:
            document = json.loads(ledger.path.read_bytes())
            if document["format"] > FORMAT:
                raise DevenvError(
                    f"{ledger.path} has format {document['format']}, and this devenv reads up to {FORMAT}",
                    hint="Use the newer devenv that made this lab.",
                )
            ledger._facts = dict(document["facts"])
            ledger._resources = [Resource(**entry) for entry in document["resources"]]
        except FileNotFoundError:
            pass
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedLedgerError(
                f"{ledger.path} is damaged: {error}",
                hint=f"`devenv down --lab {folder.name}` removes what can be found without it.",
            ) from error
        return ledger

    @property
    def resources(self) -> list[Resource]:
        """In the order in which they were claimed."""
        return list(self._resources)

    def owns(self, kind: str, name: str | Path) -> bool:
        return Resource(kind, str(name)) in self._resources

    def claim(self, kind: str, name: str | Path, **details: Any) -> None:
        """Call this before making the thing, so that a crash cannot leave it unrecorded."""
        with self._mutex:
            if not self.owns(kind, name):
                self._resources.append(Resource(kind, str(name), details))
                self._write()

    def details(self, kind: str, name: str | Path) -> dict[str, Any] | None:
        """None for what is not the lab's."""
        return next((item.details for item in self.resources if item == Resource(kind, str(name))), None)

    def amend(self, kind: str, name: str | Path, **details: Any) -> None:
        """As `claim`, but the details replace earlier ones."""
        with self._mutex:
            self.claim(kind, name, **details)
            if self.details(kind, name) != details:
                resource = Resource(kind, str(name), details)
                self._resources[self._resources.index(resource)] = resource
                self._write()

    def release(self, kind: str, name: str | Path) -> None:
        with self._mutex:
            if self.owns(kind, name):
                self._resources.remove(Resource(kind, str(name)))
                self._write()

    def fact(self, name: str, default: Any = None) -> Any:
        return self._facts.get(name, default)

    def record(self, **facts: Any) -> None:
        """Remember JSON values; None forgets one."""
        with self._mutex:
            merged = {name: value for name, value in (self._facts | facts).items() if value is not None}
            if merged != self._facts:
                self._facts = merged
                self._write()

    def forget_all_but(self, *kept: str) -> None:
        self.record(**{name: None for name in self._facts if name not in kept})

    def _write(self) -> None:
        document = {"format": FORMAT, "facts": self._facts, "resources": [asdict(item) for item in self._resources]}
        write_atomically(self.path, json.dumps(document, indent=1).encode(), 0o600, durable=True)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One command at a time may change a lab. The lock dies with its process."""
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with (folder / "lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise DevenvError(
                f"another devenv command (process {lock.read().strip() or '?'}) is changing lab {folder.name}",
                hint="Wait for it to end, or use another --lab.",
            ) from None
        # A full disk must not stop `down`.
        with contextlib.suppress(OSError):
            lock.truncate(0)
            os.write(lock.fileno(), str(os.getpid()).encode())
        try:
            yield
        finally:
            # A lab that has no ledger leaves no folder either.
            if [path.name for path in folder.iterdir()] == ["lock"]:
                (folder / "lock").unlink()
                folder.rmdir()
