"""The host's container engine, and the lab's containers on it."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

from devenv.backends import daemons
from devenv.backends.containers import Container, Containers, Engine, Images
from devenv.backends.services import ServiceStatus, is_frozen
from devenv.core import Restart, Steps, facts, kinds
from devenv.core.parts import FetchedLog
from devenv.engine import Change, Step, Work, wait_for
from devenv.errors import HostError
from devenv.labs.host.part import HostPart

T = TypeVar("T")


class Runtime(HostPart):
    """While the engine cannot be reached, as in a plan for a new machine, nothing exists on it."""

    @cached_property
    def engine(self) -> Engine:
        for used in self.ledger.owned(kinds.CONTAINERS):
            return daemons.engine_at(used.details["runtime"], used.details["socket"])
        return daemons.find_engine(self.settings.container_runtime, self.settings.variables)

    @property
    def answers(self) -> bool:
        try:
            return bool(self.engine)
        except HostError:
            return False

    @property
    def containers(self) -> Containers:
        return Containers(self.engine, self.lab_id)

    @property
    def store(self) -> Images:
        return Images(self.engine)

    def packages(self) -> Iterator[str]:
        yield self.settings.container_runtime
        if os.geteuid():
            yield "socket-access"

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.ENGINE, "prepare", self.root_work, (Steps.PACKAGES,))

    def root_work(self) -> Work:
        if not self.answers:
            yield Change("update", f"access to {self.settings.container_runtime}", self._start)

    def statuses(self) -> Iterator[ServiceStatus]:
        for name in self.ledger.get(facts.CONTAINERS):
            found = self.containers.observe(name) if self.answers else None
            if found and found.running:
                yield ServiceStatus(name, True, found.pid, found.paused or is_frozen(found.pid), found.died_just_now)
            else:
                yield ServiceStatus(name, False)

    def restarts(self) -> dict[str, Restart]:
        return {name: Restart(partial(self._restart, name)) for name in self.ledger.get(facts.CONTAINERS)}

    def logs(self) -> dict[str, FetchedLog]:
        return {name: partial(self.containers.logs, name) for name in self.containers.names()} if self.answers else {}

    def has_started(self, name: str) -> bool:
        """Without a ledger, the container's label still tells."""
        return name in self.ledger.get(facts.CONTAINERS) or (self.answers and name in self.containers.names())

    def refuse_foreign(self, *names: str) -> None:
        for name in names if self.answers else ():
            self.containers.observe(name)

    def ensure_running(self, container: Container) -> Iterator[Change]:
        """The change that makes the container run as described, if it takes one."""
        if not self.answers:
            yield Change("create", f"container {container.name}", lambda: self.engine)
        elif change := self.containers.change(container):
            yield Change(change.action, change.resource, partial(self._apply, container.name, change))

    def ensure_removed(self, name: str) -> Iterator[Change]:
        if name in self.ledger.get(facts.CONTAINERS):
            yield Change("remove", f"container {name}", partial(self._remove, name))

    def wait(self, names: tuple[str, ...], fact: str, probe: Callable[[], T | None], *, timeout: float = 300) -> T:
        """Wait for a fact about some containers, and give up at once if one of them dies."""
        first = {name: self.containers.observe(name) for name in names}
        dead: list[str] = []

        def alive() -> bool:
            now = {name: self.containers.observe(name) for name in names}
            dead[:] = [name for name, found in now.items() if not (found and found.running and found == first[name])]
            return not dead

        def evidence() -> str:
            return "\n".join(map(self.containers.last_lines, dead or names))

        return wait_for(fact, probe, timeout=timeout, interval=0.5, alive=alive, evidence=evidence)

    def _restart(self, name: str) -> None:
        self.containers.revive(name)

    def _start(self) -> None:
        daemons.start(self.settings.container_runtime)
        self.engine.require_rootful("a host lab")

    def _apply(self, name: str, change: Change) -> None:
        self.ledger.claim(kinds.CONTAINERS, self.lab_id, self.engine.address)
        self.ledger.update(facts.CONTAINERS, lambda names: sorted({*names, name}))
        change.apply()

    def _remove(self, name: str) -> None:
        self.containers.remove(name)
        self.ledger.update(facts.CONTAINERS, lambda names: sorted({*names} - {name}))
