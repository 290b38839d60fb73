"""The host's own network links. Any user may read them, but only the helper can change them."""

from typing import Any

from devenv.backends import privileged
from devenv.helper import links
from devenv.helper.interfaces import addresses_by_interface as addresses_by_interface
from devenv.helper.interfaces import describe as describe
from devenv.helper.interfaces import labelled as labelled


def differences(wanted: dict[str, dict[str, Any]], lab_id: str) -> list[tuple[str, str]]:
    """What `converge` would do, as actions and their resources. devenv.helper.links describes `wanted`."""
    return links.converge(wanted, lab_id, dry_run=True)


def converge(wanted: dict[str, dict[str, Any]], lab_id: str) -> None:
    privileged.call("links", {"links": wanted, "label": lab_id, "dry_run": False})


def attach(name: str, bridge: str, before: dict[str, Any]) -> None:
    """Put an interface in a bridge. `before` is what `describe` said of it before it was first attached."""
    privileged.call("interfaces", {"name": name, "attach": True, "bridge": bridge, "before": before})


def restore(name: str, bridge: str, before: dict[str, Any]) -> None:
    privileged.call("interfaces", {"name": name, "attach": False, "bridge": bridge, "before": before})


def replace_veth(name: str, lab_id: str, **peer: str | int) -> None:
    """Join a container to a bridge. Without a `peer`, only remove the lab's veth pair of that name."""
    privileged.call("veth", {"name": name, "label": lab_id} | ({"peer": peer} if peer else {}))
