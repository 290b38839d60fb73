"""The sandbox and its supervisord, under which a lab's processes run."""

from devenv.backends.services import Services
from devenv.core import Context, kinds
from devenv.engine import Change, Record, Work


def ensure_supervisor(context: Context, services: Services, resource: str) -> Work:
    """`resource` is what a plan calls it."""
    yield Record(context.ledger.claim, kinds.SANDBOX, context.lab_id)
    if not services.sandbox.running:
        yield Change("create", resource, services.start_supervisor)
