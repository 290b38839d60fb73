"""Whether a lab's services run, and whether they answer."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, partial
from pathlib import Path

from devenv.backends.services import ServiceStatus
from devenv.core import Assembly, Probe
from devenv.engine import Question, SilenceError, end_of, last_lines

# `status`, `list` and `doctor` end within 10 s, their own start included.
SECONDS_FOR_A_REPORT = 7
SECONDS_FOR_A_QUICK_CHECK = 1


class Ailment(StrEnum):
    STOPPED = "is not running"
    FROZEN = "is frozen"
    SILENT = "does not answer"
    REFUSES = "runs, and does not work"


@dataclass(frozen=True)
class Trouble:
    service: str
    ailment: Ailment
    detail: str = ""

    def describe(self) -> str:
        return f"{self.service} {self.ailment}" + (f": {self.detail}" if self.detail else "")


class Health:
    """Asks every service at once, and waits for the answers only when they are read.

    `only` limits the services that are probed. `checks` are those that have been asked already, by name.
    """

    def __init__(
        self,
        assembly: Assembly,
        seconds: float,
        *,
        only: Container[str] | None = None,
        checks: Mapping[str, Question[object]] | None = None,
    ) -> None:
        self._provider = assembly.provider
        self._sources = [(name, Question(ask, seconds)) for name, ask in assembly.provider.status_sources()]
        probes = [probe for part in assembly.parts for probe in part.probes() if only is None or probe.service in only]
        ask = partial(_ask_unless_shown, checks or {})
        self._probes = {probe.service: (probe, Question(partial(ask, probe), seconds)) for probe in probes}

    @cached_property
    def frozen(self) -> list[Trouble]:
        """Known without waiting for any service."""
        return [Trouble(status.name, Ailment.FROZEN) for status in self._reported.values() if status.frozen]

    @cached_property
    def troubles(self) -> list[Trouble]:
        """A service that is reached through one in trouble is not blamed."""
        found = {name: self.trouble_of(name) for name in self._reported}
        unknown = {name: error for name, question in self._sources if (error := question.failure())}
        return [Trouble(name, Ailment.SILENT, error.message) for name, error in unknown.items()] + [
            trouble for trouble in found.values() if trouble
        ]

    @property
    def statuses(self) -> list[ServiceStatus]:
        stopped = {trouble.service for trouble in self.troubles if trouble.ailment is Ailment.STOPPED}
        return [replace(status, running=status.name not in stopped) for status in self._reported.values()]

    @property
    def is_stopped(self) -> bool:
        """As after a reboot."""
        return not any(one.running for one in self._reported.values()) and not any(
            q.failure() for _, q in self._sources
        )

    def why_some_do_not_run(self) -> str:
        stopped = [status.name for status in self.statuses if not status.running]
        if not stopped:
            return "the lab has no services" if self.is_stopped else ""
        ends = [] if self.is_stopped else map(self._end_of_log, stopped)
        return "\n".join([f"not running: {', '.join(stopped)}", *filter(None, ends)])

    def why_some_do_not_answer(self) -> str:
        return "; ".join(trouble.describe() for trouble in self.troubles if trouble.ailment is not Ailment.STOPPED)

    @cached_property
    def _reported(self) -> dict[str, ServiceStatus]:
        return {status.name: status for _, question in self._sources for status in question.answer_or([])}

    def trouble_of(self, name: str) -> Trouble | None:
        if (status := self._reported.get(name)) is None:
            return None
        if status.frozen or not status.running:
            return Trouble(name, Ailment.FROZEN if status.running else Ailment.STOPPED)
        if name not in self._probes:
            return None
        probe, question = self._probes[name]
        if any(map(self.trouble_of, probe.behind)):
            return None
        if (error := question.failure()) is None:
            return None
        if isinstance(error, SilenceError):
            return Trouble(name, Ailment.SILENT, error.message)
        return Trouble(name, Ailment.STOPPED if status.died_just_now else Ailment.REFUSES, error.message)

    def _end_of_log(self, name: str) -> str:
        def read() -> str:
            if isinstance(log := self._provider.logs().get(name), Path):
                return last_lines(log, 5)
            return end_of(f"{name}'s log", log(), 5) if log else ""

        return Question(read, 1).answer_or("")


def _ask_unless_shown(checks: Mapping[str, Question[object]], probe: Probe) -> None:
    if not ((check := checks.get(probe.shown_by)) and check.succeeds_within(SECONDS_FOR_A_QUICK_CHECK)):
        probe.ask()


def frozen_services(assembly: Assembly) -> list[Trouble]:
    return Health(assembly, SECONDS_FOR_A_REPORT, only=()).frozen
