"""The cluster's context in the user's own kubeconfig, where kubectl and CAPM3's tests look for it."""

from functools import partial
from typing import TYPE_CHECKING

from devenv.backends.kubeconfig import Kubeconfig
from devenv.engine.steps import Change, Work
from devenv.phases.host import resources

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite


def refuse(site: "HostSite") -> None:
    Kubeconfig(site.settings.kubeconfig).read()


def shared(site: "HostSite", name: str) -> Work:
    users, entries = Kubeconfig(site.settings.kubeconfig), Kubeconfig(site.kubeconfig).entries(name)
    if users.path == site.kubeconfig:
        return

    def add() -> None:
        previous = "" if users.current_context == name else users.current_context
        details = {"file": str(users.path), "previous": previous, "made_file": not users.path.exists()}
        site.ledger.claim(resources.CONTEXT, name, **details)
        users.add(name, entries)

    for old in resources.owned(site.ledger, resources.CONTEXT):
        if old.details["file"] != str(users.path):
            undo = partial(resources.undo, site.ledger, old)
            yield Change("remove", f"context {name} from {old.details['file']}", undo)
    # The context itself may differ, as the user may have given it a namespace.
    found = users.entries(name)
    if "contexts" not in found or any(found.get(key) != entries.get(key) for key in ("clusters", "users")):
        yield Change("create", f"context {name} in {users.path}", add)
