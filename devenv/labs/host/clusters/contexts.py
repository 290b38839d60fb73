"""The cluster's context in the user's own kubeconfig, where kubectl and CAPM3's tests look for it."""

from functools import partial

from devenv.backends.kubeconfig import Kubeconfig
from devenv.core import Context, kinds
from devenv.engine import Change, Work
from devenv.labs.host import removal


def validate(context: Context) -> None:
    Kubeconfig(context.settings.kubeconfig).read()


def ensure_shared(context: Context, name: str) -> Work:
    users, entries = Kubeconfig(context.settings.kubeconfig), Kubeconfig(context.layout.kubeconfig).entries(name)
    if users.path == context.layout.kubeconfig:
        return

    def add() -> None:
        previous = "" if users.current_context == name else users.current_context
        details = kinds.ContextDetails(file=str(users.path), previous=previous, made_file=not users.path.exists())
        context.ledger.claim(kinds.CONTEXT, name, details)
        users.add(name, entries)

    for old in context.ledger.owned(kinds.CONTEXT):
        if old.details["file"] != str(users.path):
            undo = partial(removal.undo, context.ledger, old)
            yield Change("remove", f"context {name} from {old.details['file']}", undo)
    # The context itself may differ, as the user may have given it a namespace.
    found = users.entries(name)
    if "contexts" not in found or any(found.get(key) != entries.get(key) for key in ("clusters", "users")):
        yield Change("create", f"context {name} in {users.path}", add)
