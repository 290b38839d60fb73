"""The one meaning of ready, for `up`, `status`, `verify` and `doctor`: none of these checks fails."""

from collections.abc import Iterator
from functools import cached_property, partial

from devenv.backends.web import LabClient
from devenv.core import Assembly, Check, facts
from devenv.core.conditions import Condition, run_in_order
from devenv.core.parts import IRONIC_IS_READY, KUBERNETES_IS_READY
from devenv.core.transport import ironic_client
from devenv.engine import NotYetError, Question, SilenceError
from devenv.errors import DevenvError
from devenv.workflows.health import SECONDS_FOR_A_REPORT, Health

SERVICES_RUN, SERVICES_ANSWER = "every service runs", "every service answers"
UNFINISHED_RESTORE = "a restore has not been finished"
UNFINISHED_PIVOT = "a pivot has not been finished"
MOST_NAMED = 5


class Readiness:
    """One look, of at most `seconds`. Of a lab just `verified`, it sees only the hosts and what runs."""

    def __init__(self, assembly: Assembly, seconds: float, *, verified: bool = False) -> None:
        self._registrar = assembly.registrar
        self.conditions = Question(assembly.registrar.conditions, seconds)
        checks = [] if verified else list(_checks(assembly))
        self._checks = {check.name: Question(check.probe, seconds) for check in checks}
        self.health = Health(assembly, seconds, only=() if verified else None, checks=self._checks)
        self._excused = [check.name for check in checks if check.is_slow and seconds <= SECONDS_FOR_A_REPORT]

    @property
    def unfinished(self) -> list[str]:
        """The slow checks for which a short look had no time. They do not count as failed."""
        return [name for name in self._excused if isinstance(self._checks[name].failure(), SilenceError)]

    @cached_property
    def failures(self) -> dict[str, str]:
        """By the name of each check, why it fails. The text is empty for a check that passes."""
        errors = {name: question.failure() for name, question in self._checks.items() if name not in self.unfinished}
        return {
            SERVICES_RUN: self.health.why_some_do_not_run(),
            SERVICES_ANSWER: self.health.why_some_do_not_answer(),
            **{name: error.message if error else "" for name, error in errors.items()},
            self._registrar.check_of_hosts: self._why_hosts_are_not_ready(),
        }

    @property
    def is_ready(self) -> bool:
        return not any(self.failures.values())

    @property
    def problems(self) -> list[str]:
        """For people. If a service is in trouble, the checks that fail with it are left out."""
        if of_services := [self.failures[name] for name in (SERVICES_RUN, SERVICES_ANSWER) if self.failures[name]]:
            return of_services
        return [f'the check "{name}" fails: {failure}' for name, failure in self.failures.items() if failure]

    @cached_property
    def way_out(self) -> str:
        failed = [one for one in self.unready_hosts if one.error]
        return Question(partial(self._registrar.way_out, failed), 1).answer_or(run_in_order(["devenv up"]))

    @property
    def unready_hosts(self) -> list[Condition]:
        found = self.conditions.answer_or({})
        return [one for node in self._registrar.nodes if (one := found.get(node.name)) and not one.is_ready]

    def _why_hosts_are_not_ready(self) -> str:
        if error := self.conditions.failure():
            return error.message
        missing = [node.name for node in self._registrar.nodes if node.name not in self.conditions.answer()]
        reasons = [*(one.describe() for one in self.unready_hosts), *(f"{name} is unregistered" for name in missing)]
        more = [f"{len(reasons) - MOST_NAMED} more"] if len(reasons) > MOST_NAMED else []
        return "; ".join(reasons[:MOST_NAMED] + more)


def _checks(assembly: Assembly) -> Iterator[Check]:
    if assembly.ledger.has(facts.RESTORING):
        yield Check("the lab has one whole state", partial(_fail, UNFINISHED_RESTORE))
    if assembly.ledger.has(facts.PIVOTING):
        yield Check("the controllers are in one place", partial(_fail, UNFINISHED_PIVOT))
    yield Check(KUBERNETES_IS_READY, assembly.kubernetes.is_ready)
    yield Check("Kubernetes refuses a request without credentials", partial(_kubernetes_refuses, assembly))
    yield Check(IRONIC_IS_READY, partial(_ironic_is_ready, assembly))
    if assembly.settings.ironic_basic_auth:
        yield Check("Ironic refuses a request without credentials", partial(_ironic_refuses, assembly))
    if assembly.lab.boots_agents:
        yield Check("the agent's kernel and ramdisk are served", partial(_agent_is_served, assembly))
    yield from (check for part in assembly.parts for check in part.checks())


def _fail(reason: str) -> None:
    raise NotYetError(reason)


def _ironic_is_ready(assembly: Assembly) -> None:
    if not assembly.ironic.is_ready():
        raise NotYetError("Ironic lists no drivers")


def _kubernetes_refuses(assembly: Assembly) -> None:
    with LabClient(assembly.kubernetes.server) as client:
        _require_status(client.get("/api/v1/secrets").status_code, 401, 403)


def _ironic_refuses(assembly: Assembly) -> None:
    with ironic_client(assembly.context, assembly.transport, anonymous=True) as client:
        _require_status(client.get("/v1/nodes").status_code, 401)


def _agent_is_served(assembly: Assembly) -> None:
    """Files that the user placed elsewhere are not ours to check."""
    for url in assembly.settings.deploy_kernel_url, assembly.settings.deploy_ramdisk_url:
        if url.startswith((f"{assembly.lab.boot_server}/", f"{assembly.lab.image_server}/")):
            _require_status(assembly.transport.ask("HEAD", url).status_code, 200)


def _require_status(status: int, *allowed: int) -> None:
    if status not in allowed:
        raise DevenvError(f"the answer was {status}, not {' or '.join(map(str, allowed))}")
