"""`verify`: each check by name, OK or FAIL with the reason."""

import time

from devenv.core import Assembly
from devenv.engine import A_DAY, Question, Step, Wait, events, only, runner, scope
from devenv.errors import DevenvError
from devenv.workflows import load
from devenv.workflows.readiness import Readiness
from devenv.workflows.target import Target

# What `up` has just waited for should hold at once, so a failure must not take upstream's forty minutes to show.
SECONDS_OF_RETRIES = 10
SECONDS_TO_ANSWER = 30


def verify(target: Target, listener: events.Listener, *, cluster: bool = False) -> None:
    """With `cluster`, the workload cluster is checked too."""
    assembly = load.existing(target)
    more = [Step("verify-cluster", "verify", only(Wait(_run_on_cluster, assembly)), ("verify",), A_DAY)]
    runner.run([step(assembly), *(more if cluster else [])], listener)


def step(assembly: Assembly, needs: tuple[str, ...] = ()) -> Step:
    return Step("verify", "verify", only(Wait(_run, assembly)), needs, timeout=patience(assembly) + 600)


def patience(assembly: Assembly) -> float:
    settings = assembly.settings
    if settings.skip_retries:
        return 0
    if "TEST_MAX_TIME" in settings.given or "TEST_TIME_INTERVAL" in settings.given:
        return settings.test_max_time * settings.test_time_interval
    return SECONDS_OF_RETRIES


def _run_on_cluster(assembly: Assembly) -> None:
    from devenv.workload.checks import checks

    deadline, failures = time.monotonic() + patience(assembly), 0
    for check in list(checks(assembly)):
        while (error := Question(check.probe, 2 * SECONDS_TO_ANSWER).failure()) and time.monotonic() < deadline:
            scope.checkpoint(0.5)
        scope.checked(check.name, error.message if error else None)
        failures += bool(error)
    if failures:
        raise DevenvError(f"{failures} of the cluster's checks failed", hint="Run `devenv provision cluster`.")


def _run(assembly: Assembly) -> None:
    deadline = time.monotonic() + patience(assembly)
    with scope.waiting():
        while not (look := Readiness(assembly, SECONDS_TO_ANSWER)).is_ready and time.monotonic() < deadline:
            scope.checkpoint(0.5)
    for name, failure in look.failures.items():
        scope.checked(name, failure or None)
    if count := sum(map(bool, look.failures.values())):
        raise DevenvError(f"{count} of {len(look.failures)} checks failed", hint=look.way_out)
