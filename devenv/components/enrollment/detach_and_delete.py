"""Removing a BareMetalHost without a word to its BMC, which may be gone."""

import contextlib
from functools import partial

from devenv.backends.ironic_api import IronicError
from devenv.backends.kube import KubernetesError, Object
from devenv.engine.waiting import wait_for
from devenv.model import hosts
from devenv.phases.site import Site

DETACHED = "baremetalhost.metal3.io/detached"
PAUSED = "baremetalhost.metal3.io/paused"
DETACHABLE = {"available", "ready", "provisioned", "externally provisioned"}
SECONDS_TO_LET_GO = 120


def status_of(host: Object) -> Object:
    return host.get("status") or {}


def state_of(host: Object) -> str:
    return str(status_of(host).get("provisioning", {}).get("state", ""))


def ironic_name(namespace: str, host: str) -> str:
    """What BMO calls a host's node."""
    return f"{namespace}~{host}"


def evict(site: Site, host: Object) -> None:
    """BMO lets go of a host at rest. With any other, it would first try to finish what it has begun."""
    if state_of(host) not in DETACHABLE:
        abandon(site, host)
        return
    site.kubernetes.patch(host, {"metadata": {"annotations": {DETACHED: "", PAUSED: None}}})
    wait_for(
        f"BMO to detach {host['metadata']['name']}",
        lambda: status_of(_current(site, host) or {}).get("operationalStatus") == "detached",
        timeout=SECONDS_TO_LET_GO,
    )
    _delete_with_its_parts(site, host)


def abandon(site: Site, host: Object) -> None:
    """Do BMO's part too, so that it need not run."""
    site.kubernetes.patch(host, {"metadata": {"annotations": {PAUSED: ""}}})
    name = ironic_name(host["metadata"]["namespace"], host["metadata"]["name"])
    # Ironic's node goes first: while the host exists, a second attempt still finds its way here.
    try:
        site.ironic.delete_node(name)
    except IronicError as error:
        if error.status != 404:
            raise
    _delete_with_its_parts(site, host)


def _delete_with_its_parts(site: Site, host: Object) -> None:
    """A host of the same name may follow at once, and must not find its predecessor's Secret or hardware data."""
    metadata = host["metadata"]
    secret: Object = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata | {"name": hosts.secret_name(metadata["name"])},
    }
    hardware: Object = host | {"kind": "HardwareData"}
    for item in host, hardware, secret:
        wait_for(f"{item['kind']} {item['metadata']['name']} to go", partial(_is_gone, site, item), timeout=60)


def _is_gone(site: Site, item: Object) -> bool:
    with contextlib.suppress(KubernetesError):  # It went meanwhile, or the next attempt will say so.
        site.kubernetes.patch(item, {"metadata": {"finalizers": None}})
    site.kubernetes.delete(item)
    return _current(site, item) is None


def _current(site: Site, item: Object) -> Object | None:
    metadata = item["metadata"]
    return site.kubernetes.get(item["apiVersion"], item["kind"], metadata["name"], metadata["namespace"])
