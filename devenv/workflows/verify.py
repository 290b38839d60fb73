"""`verify`: each check by name, OK or FAIL with the reason."""

from collections.abc import Iterator
from functools import partial

from devenv.backends.web import LabClient
from devenv.core import Assembly, Check
from devenv.core.transport import ironic_client
from devenv.engine import NotYetError, Step, Wait, events, only, runner, scope, wait_for
from devenv.errors import DevenvError, InterruptError
from devenv.workflows import load
from devenv.workflows.target import Target

# What `up` has just waited for should hold at once, so a failure must not take upstream's forty minutes to show.
SECONDS_PER_CHECK = 10


def verify(target: Target, listener: events.Listener) -> None:
    runner.run([step(load.existing(target))], listener)


def step(assembly: Assembly, needs: tuple[str, ...] = ()) -> Step:
    return Step("verify", "verify", only(Wait(_run, assembly)), needs, timeout=patience(assembly) + 600)


def patience(assembly: Assembly) -> float:
    settings = assembly.settings
    if settings.skip_retries:
        return 0
    if "TEST_MAX_TIME" in settings.given or "TEST_TIME_INTERVAL" in settings.given:
        return settings.test_max_time * settings.test_time_interval
    return SECONDS_PER_CHECK


def _run(assembly: Assembly) -> None:
    checks = [*_common_checks(assembly), *(check for part in assembly.parts for check in part.checks())]
    failures = scope.in_parallel(partial(_failure_of, patience=patience(assembly)), checks, limit=len(checks))
    for check, failure in zip(checks, failures, strict=True):
        scope.checked(check.name, failure)
    if count := sum(failure is not None for failure in failures):
        raise DevenvError(f"{count} of {len(checks)} checks failed", hint="`devenv up` restores what is missing.")


def _failure_of(check: Check, patience: float) -> str | None:
    reason = ""

    def passes() -> bool:
        nonlocal reason
        try:
            check.probe()
        except NotYetError as error:
            reason = error.message
            return False
        return True

    try:
        wait_for(f"the check that {check.name}", passes, timeout=patience, interval=0.5)
    except InterruptError:
        raise
    except DevenvError as error:
        return reason or error.message
    return None


def _common_checks(assembly: Assembly) -> Iterator[Check]:
    yield Check("every service runs", partial(_services_run, assembly))
    yield Check("Kubernetes is ready", assembly.kubernetes.is_ready)
    yield Check("Kubernetes refuses a request without credentials", partial(_kubernetes_refuses, assembly))
    yield Check("Ironic has a conductor", partial(_ironic_is_ready, assembly))
    if assembly.settings.ironic_basic_auth:
        yield Check("Ironic refuses a request without credentials", partial(_ironic_refuses, assembly))
    if assembly.lab.boots_agents:
        yield Check("the agent's kernel and ramdisk are served", partial(_agent_is_served, assembly))


def _services_run(assembly: Assembly) -> None:
    statuses = assembly.provider.service_statuses()
    if stopped := [status.name for status in statuses if not status.running]:
        raise NotYetError(f"not running: {', '.join(stopped)}")
    if not statuses:
        raise NotYetError("the lab has no services")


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
