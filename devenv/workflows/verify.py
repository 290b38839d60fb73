"""Each check by name, OK or FAIL with the reason."""

from collections.abc import Iterator
from functools import partial

from devenv.backends.web import LabClient
from devenv.engine import scope
from devenv.engine.steps import Confirm, Step, Work
from devenv.engine.waiting import NotYetError, wait_for
from devenv.errors import DevenvError, InterruptError
from devenv.phases.site import Check, Site

# What `up` has just waited for should hold at once, so a failure must not take upstream's forty minutes to show.
SECONDS_PER_CHECK = 10


def step(site: Site, needs: tuple[str, ...] = ()) -> Step:
    def work() -> Work:
        yield Confirm(partial(_run, site))

    return Step("verify", "verify", work, needs, timeout=_patience(site) + 600)


def _patience(site: Site) -> float:
    settings = site.settings
    if settings.skip_retries:
        return 0
    if "test_max_time" in settings.given or "test_time_interval" in settings.given:
        return settings.test_max_time * settings.test_time_interval
    return SECONDS_PER_CHECK


def _run(site: Site) -> None:
    checks = [*_common_checks(site), *(check for part in site.parts for check in part.checks())]
    failures = scope.in_parallel(partial(_failure_of, patience=_patience(site)), checks, limit=len(checks))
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


def _common_checks(site: Site) -> Iterator[Check]:
    yield Check("every service runs", partial(_services_run, site))
    yield Check("Kubernetes is ready", site.kubernetes.is_ready)
    yield Check("Kubernetes refuses a request without credentials", partial(_kubernetes_refuses, site))
    yield Check("Ironic has a conductor", partial(_ironic_is_ready, site))
    if site.settings.ironic_basic_auth:
        yield Check("Ironic refuses a request without credentials", partial(_ironic_refuses, site))
    if site.lab.boots_agents:
        yield Check("the agent's kernel and ramdisk are served", partial(_agent_is_served, site))


def _services_run(site: Site) -> None:
    statuses = site.service_statuses()
    if stopped := [status.name for status in statuses if not status.running]:
        raise NotYetError(f"not running: {', '.join(stopped)}")
    if not statuses:
        raise NotYetError("the lab has no services")


def _ironic_is_ready(site: Site) -> None:
    if not site.ironic.is_ready():
        raise NotYetError("Ironic lists no drivers")


def _kubernetes_refuses(site: Site) -> None:
    with LabClient(site.kubernetes.server) as client:
        _require_status(client.get("/api/v1/secrets").status_code, 401, 403)


def _ironic_refuses(site: Site) -> None:
    with site.ironic_client(anonymous=True) as client:
        _require_status(client.get("/v1/nodes").status_code, 401)


def _agent_is_served(site: Site) -> None:
    """Files that the user placed elsewhere are not ours to check."""
    for url in site.settings.deploy_kernel_url, site.settings.deploy_ramdisk_url:
        for server in site.lab.boot_server, site.lab.image_server:
            if url.startswith(f"{server}/"):
                with site.http(server) as client:
                    _require_status(client.head(url).status_code, 200)


def _require_status(status: int, *allowed: int) -> None:
    if status not in allowed:
        raise DevenvError(f"the answer was {status}, not {' or '.join(map(str, allowed))}")
