"""`restart`: one service on request, or, as `up` begins, every service that does not answer."""

from collections.abc import Iterator

from devenv.backends import privileged
from devenv.backends.services import SUPERVISOR
from devenv.core import Assembly, facts
from devenv.engine import A_DAY, Change, NotYetError, Step, Wait, Work, graph, scope, wait_for
from devenv.errors import DevenvError, UsageError
from devenv.workflows import load, running
from devenv.workflows.convergence import all_steps
from devenv.workflows.health import Ailment, Health, Trouble
from devenv.workflows.target import Target

STEP = "restart"
# A busy service gets this long before `up` takes it for hung.
SECONDS_TO_ANSWER = 30
SECONDS_TO_START = 300


def restart(target: Target, service: str) -> None:
    with running.changing(target):
        assembly = load.existing(target)
        restarts = assembly.provider.restarts() if facts.is_up(assembly.ledger) else {}
        if not restarts:
            raise DevenvError(f"lab {target.lab} is not running", hint="Run `devenv up`.")
        if service not in restarts:
            raise UsageError(f"lab {target.lab} has no service named {service}", hint=f"It has: {', '.join(restarts)}.")
        if service == SUPERVISOR and not assembly.context.privileges.rootless:
            privileged.start()

        def work() -> Work:
            yield Change("update", f"service {service}", restarts[service].apply)
            yield Wait(_wait_for, assembly, service)

        running.run(target, assembly.lab, [Step(STEP, "launch", work, timeout=A_DAY)])
        if names := restarts[service].steps:
            running.run(target, assembly.lab, graph.part_of(all_steps(assembly), lambda step: step.name in names))
    target.reporter.say(f"{service} runs again.")


def unresponsive(assembly: Assembly) -> list[Trouble]:
    """The frozen services or, if there are none, those that are silent."""
    health = Health(assembly, SECONDS_TO_ANSWER)
    return health.frozen or [trouble for trouble in health.troubles if trouble.ailment is Ailment.SILENT]


def changes(assembly: Assembly, troubles: list[Trouble]) -> Iterator[Change]:
    restarts = assembly.provider.restarts()
    if not (ours := [trouble for trouble in troubles if trouble.service in restarts]):
        raise DevenvError(troubles[0].describe(), hint="It is not the lab's to restart. Mend it, then run `devenv up`.")
    for trouble in ours:
        yield Change("update", f"service {trouble.service}, which {trouble.ailment}", restarts[trouble.service].apply)


def revival(assembly: Assembly, first: list[Trouble]) -> Step:
    """One service can hide the trouble of another, so the step looks again until it finds no new one."""

    def work() -> Work:
        troubles, done = first, set[str]()
        while troubles:
            yield from changes(assembly, troubles)
            done |= {trouble.service for trouble in troubles}
            for trouble in troubles:
                yield Wait(_wait_if_it_can_start, assembly, trouble.service)
            troubles = [trouble for trouble in unresponsive(assembly) if trouble.service not in done]

    return Step(STEP, "launch", work, timeout=A_DAY)


def _wait_if_it_can_start(assembly: Assembly, service: str) -> None:
    """The service's own step may yet mend it, and says why if it cannot."""
    try:
        _wait_for(assembly, service, SECONDS_TO_ANSWER)
    except DevenvError:
        scope.checkpoint()


def _wait_for(assembly: Assembly, service: str, timeout: float = SECONDS_TO_START) -> None:
    def answers() -> bool:
        health = Health(assembly, SECONDS_TO_ANSWER, only=[service])
        trouble = health.trouble_of(service)
        if trouble and trouble.ailment is Ailment.STOPPED and not assembly.provider.restarts()[service].steps:
            raise DevenvError(health.why_some_do_not_run(), hint=f"`devenv logs {service}` has the rest.")
        if trouble and trouble.ailment is not Ailment.STOPPED:
            raise NotYetError(trouble.describe())
        return True

    wait_for(f"{service} to answer", answers, timeout=timeout, interval=0.3)
