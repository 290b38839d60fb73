"""What a lab is and what it owns, kept outside its working folder so that `down` needs nothing else."""

import contextlib
import fcntl
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Generic, TypeVar, cast

from devenv.engine import scope
from devenv.engine.atomic import write_atomically
from devenv.engine.modes import make_folder
from devenv.errors import DevenvError

FORMAT = 1
SECONDS_BETWEEN_TRIES = 0.1

T = TypeVar("T")


class DamagedLedgerError(DevenvError):
    pass


@dataclass(frozen=True)
class Fact(Generic[T]):
    """Declares something that a lab remembers. Its value must be one that JSON can hold."""

    name: str
    default: T
    survives_down: bool = False

    def of(self, subject: str) -> "Fact[T]":
        """For a fact that the lab keeps about each of several things."""
        return replace(self, name=f"{self.name} {subject}")


@dataclass(frozen=True)
class Kind(Generic[T]):
    """Declares a kind of resource. `T` is the type of the details that it takes to remove one."""

    name: str
    survives_down: bool = False


@dataclass(frozen=True)
class Resource(Generic[T]):
    """Something that the lab made. Its kind selects the code that removes it."""

    kind: str
    name: str
    details: T = field(default_factory=dict, compare=False)  # type: ignore[assignment]


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "ledger.json"
        self._facts: dict[str, Any] = {}
        self._resources: list[Resource[Any]] = []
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
    def resources(self) -> list[Resource[Any]]:
        """In the order in which they were claimed."""
        return list(self._resources)

    def owned(self, kind: Kind[T]) -> list[Resource[T]]:
        return [resource for resource in self.resources if resource.kind == kind.name]

    def owns(self, kind: Kind[Any], name: str | Path) -> bool:
        return self.details(kind, name) is not None

    def details(self, kind: Kind[T], name: str | Path) -> T | None:
        """None for what is not the lab's."""
        return next((resource.details for resource in self.owned(kind) if resource.name == str(name)), None)

    def claim(self, kind: Kind[T], name: str | Path, details: T | None = None) -> None:
        """Call this before making the thing, so that a crash cannot leave it unrecorded."""
        with self._mutex:
            if not self.owns(kind, name):
                self._resources.append(Resource(kind.name, str(name), details or {}))
                self._write()

    def amend(self, kind: Kind[T], name: str | Path, details: T) -> None:
        """As `claim`, but the details replace earlier ones."""
        with self._mutex:
            self.claim(kind, name, details)
            if self.details(kind, name) != details:
                resource = Resource(kind.name, str(name), details)
                self._resources[self._resources.index(resource)] = resource
                self._write()

    def release(self, resource: Resource[Any]) -> None:
        with self._mutex:
            if resource in self._resources:
                self._resources.remove(resource)
                self._write()

    def has(self, fact: Fact[Any]) -> bool:
        return fact.name in self._facts

    def get(self, fact: Fact[T]) -> T:
        return cast(T, self._facts.get(fact.name, fact.default))

    def set(self, fact: Fact[T], value: T) -> None:
        self.update(fact, lambda _: value)

    def set_together(self, *pairs: tuple[Fact[Any], Any]) -> None:
        """For facts of which a crash must leave all or none."""
        with self._mutex:
            self._replace_facts(self._facts | {fact.name: value for fact, value in pairs})

    def update(self, fact: Fact[T], change: Callable[[T], T]) -> None:
        """For a fact to which several steps add at the same time."""
        with self._mutex:
            self._replace_facts(self._facts | {fact.name: change(self.get(fact))})

    def assume(self, fact: Fact[T], value: T) -> None:
        """Supply a fact that an older devenv did not record. It is stored with the next write."""
        self._facts.setdefault(fact.name, value)

    def forget(self, fact: Fact[Any]) -> None:
        with self._mutex:
            self._replace_facts({name: value for name, value in self._facts.items() if name != fact.name})

    def forget_all_but(self, kept: Iterable[Fact[Any]]) -> None:
        self._replace_facts({fact.name: self.get(fact) for fact in kept if self.has(fact)})

    def _replace_facts(self, facts: dict[str, Any]) -> None:
        if facts != self._facts:
            self._facts = facts
            self._write()

    def _write(self) -> None:
        document = {"format": FORMAT, "facts": self._facts, "resources": [asdict(item) for item in self._resources]}
        write_atomically(self.path, json.dumps(document, indent=1).encode(), 0o600, durable=True)


def _take_lock(folder: Path, patience: float, tell: Callable[[str], object]) -> IO[str]:
    """The file is opened anew for each try, since its holder may have removed it."""
    deadline, told = time.monotonic() + patience, ""
    while True:
        make_folder(folder, 0o700)
        with contextlib.ExitStack() as unless_taken:
            lock = unless_taken.enter_context(open(folder / "lock", "a+", opener=partial(os.open, mode=0o600)))
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                unless_taken.pop_all()
                return lock
            lock.seek(0)
            holder = f"another devenv command (process {lock.read().strip() or '?'}) is changing lab {folder.name}"
        if time.monotonic() >= deadline:
            raise DevenvError(holder, hint="Wait for it to end, or use another --lab.")
        if not told:
            tell(told := f"Waiting, because {holder}.")
        scope.checkpoint(SECONDS_BETWEEN_TRIES)


@contextlib.contextmanager
def locked(folder: Path, patience: float = 0, tell: Callable[[str], object] = str) -> Iterator[None]:
    """One command at a time may change a lab. The lock dies with its process, and is awaited for `patience` seconds."""
    with _take_lock(folder, patience, tell) as lock:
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
