"""The sandbox and its supervisord, under which a lab's processes run."""

from functools import partial

from devenv.backends.services import SUPERVISOR, Services
from devenv.core import Context, Restart, kinds
from devenv.engine import Change, Question, Record, Work


def ensure_supervisor(context: Context, services: Services, resource: str) -> Work:
    """`resource` is what a plan calls it."""
    details = {"rootless": True} if services.sandbox.is_rootless else {}
    yield Record(context.ledger.claim, kinds.SANDBOX, context.lab_id, details)
    if not services.sandbox.running:
        yield Change("create", resource, services.start_supervisor)


def restarts_of(services: Services) -> dict[str, Restart]:
    names = [*Question(services.names, 5).answer_or([]), SUPERVISOR] if services.sandbox.running else []
    return {name: Restart(partial(services.restart_as_it_is, name)) for name in names}
