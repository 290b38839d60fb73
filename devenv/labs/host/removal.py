"""How each kind of thing that a host lab makes is removed, with only the ledger's details to go by."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from devenv.backends import (
    clusterctl_config,
    daemons,
    firewall,
    host_links,
    host_lock,
    hypervisor,
    kind,
    libvirt_bindings,
)
from devenv.backends.applied_objects import AppliedObjects, identity
from devenv.backends.containers import Containers, Engine
from devenv.backends.containers.engine import EngineAddress
from devenv.backends.files import File, remove_drafts
from devenv.backends.kubeconfig import Kubeconfig
from devenv.backends.minikube import Minikube
from devenv.components import folder
from devenv.config import places
from devenv.core import kinds
from devenv.engine import Ledger, scope
from devenv.engine.ledger import Kind, Resource
from devenv.errors import HostError
from devenv.model.layout import Layout
from devenv.model.nodes import stable_uuid

# Those of BMO's tools/run_local_ironic.sh, which CAPM3's suite runs.
STARTED_BY_A_REPIVOT = "ipa-downloader", "dnsmasq", "httpd", "ironic", "ironic-endpoint-keepalived", "ironic-log-watch"


def _engine(resource: Resource[EngineAddress]) -> Engine:
    runtime, socket = resource.details["runtime"], resource.details["socket"]
    try:
        return daemons.engine_at(runtime, socket)
    except HostError:
        daemons.start(runtime)
        return daemons.engine_at(runtime, socket)


def _remove_containers(resource: Resource[EngineAddress]) -> None:
    containers = Containers(_engine(resource), resource.name)
    scope.in_parallel(containers.remove, containers.names())


def _remove_suites_containers(resource: Resource[EngineAddress]) -> None:
    """They have no label of ours, and are known by their names together with the lab's folder."""
    engine = _engine(resource)
    for name in STARTED_BY_A_REPIVOT:
        found = engine.inspect("container", name)
        if found and any(mount["Source"] == resource.name for mount in found["Mounts"]):
            with engine.attempt(f"remove the container {name}"):
                engine.api.remove_container(found["Id"], v=True, force=True)


def _remove_libvirt_objects(resource: Resource[Any]) -> None:
    uri, lab_id = resource.details["uri"], resource.name
    cache = resource.details.get("cache") or places.xdg_folder("XDG_CACHE_HOME", os.environ) / "devenv"
    if bindings := libvirt_bindings.wanted(Path(cache)):
        libvirt_bindings.look_in(bindings.ensure())
    for change in daemons.ensure_libvirt_started(uri):
        change.apply()
    with hypervisor.connected(uri) as libvirt:
        for domain in libvirt.domains().values():
            if domain.lab == lab_id:
                libvirt.remove_domain(domain)
        for network in libvirt.networks().values():
            if network.lab == lab_id:
                libvirt.remove_network(network)
        for name, pool in libvirt.pools().items():
            if pool.UUIDString() == stable_uuid(lab_id, f"pool/{name}"):
                with hypervisor.explained(f"remove pool {name}"):
                    if pool.isActive():
                        pool.destroy()
                    pool.undefine()


def _remove_minikube(resource: Resource[kinds.MinikubeDetails]) -> None:
    # Not the lab's kubeconfig, whose folder may be gone.
    with tempfile.TemporaryDirectory() as scratch:
        env = resource.details["env"] | {"KUBECONFIG": f"{scratch}/config"}
        Minikube(Path(resource.details["program"]), env).delete()


def _leave_cluster(resource: Resource[Any]) -> None:
    kubeconfig, listing = Path(resource.details["file"]), Path(resource.details["listing"])
    cluster = AppliedObjects(kubeconfig, listing, resource.name)
    if Kubeconfig(kubeconfig).server_of(resource.name) and identity(cluster) == resource.details["identity"]:
        cluster.remove_all()
    else:
        scope.notice(f"the context {resource.name} no longer names the lab's cluster, so nothing is removed from that")
        listing.unlink(missing_ok=True)


def _remove_context(resource: Resource[kinds.ContextDetails]) -> None:
    path = Path(resource.details["file"])
    remove_drafts(path.resolve())
    kubeconfig = Kubeconfig(path)
    kubeconfig.remove(resource.name, fall_back_to=resource.details["previous"])
    if resource.details["made_file"] and not any(kubeconfig.read()[key] for key in ("clusters", "contexts", "users")):
        path.unlink(missing_ok=True)


def _remove_provider_entry(resource: Resource[Any]) -> None:
    remove_drafts(path := Path(resource.name))
    if not path.exists():
        return
    if (rest := clusterctl_config.without_ours(path.read_text())) or not resource.details["made_file"]:
        File(path, rest, path.stat().st_mode & 0o777).write()
    else:
        path.unlink()


REMOVERS: dict[Kind[Any], Callable[[Resource[Any]], None]] = {
    kinds.HOST_LOCK: lambda resource: host_lock.release(resource.name),
    kinds.LINKS: lambda resource: host_links.converge({}, resource.name),
    kinds.INTERFACE: lambda resource: host_links.restore(resource.name, **resource.details),
    kinds.VETH: lambda resource: host_links.replace_veth(resource.name, resource.details["label"]),
    kinds.FIREWALL: lambda resource: firewall.set_rules(resource.name, resource.details["rules"], wanted=False),
    kinds.LIBVIRT: _remove_libvirt_objects,
    kinds.CONTAINERS: _remove_containers,
    kinds.SUITE_CONTAINERS: _remove_suites_containers,
    kinds.KIND_NETWORK: lambda resource: kind.remove_network(_engine(resource)),
    kinds.KIND_CLUSTER: lambda resource: kind.Kind(_engine(resource), resource.name).remove(),
    kinds.MINIKUBE: _remove_minikube,
    kinds.APPLIED_OBJECTS: _leave_cluster,
    kinds.CONTEXT: _remove_context,
    kinds.PROVIDER_ENTRY: _remove_provider_entry,
}


def undo(ledger: Ledger, resource: Resource[Any]) -> None:
    """Remove something that a running lab no longer wants."""
    REMOVERS[kinds.BY_NAME[resource.kind]](resource)
    ledger.release(resource)


def rediscover(ledger: Ledger, lab_id: str) -> None:
    """Without a ledger, the machine's record of its lab leads to all that carries the lab's id."""
    owner = host_lock.owner()
    layout = Layout(Path(owner["working_dir"]))
    if folder.read_marker(layout.root).get("label") == lab_id:
        folder.claim(ledger, layout)
    ledger.claim(kinds.HOST_LOCK, lab_id)
    ledger.claim(kinds.LINKS, lab_id)
    for name, rules in firewall.in_place(lab_id).items():
        ledger.claim(kinds.FIREWALL, name, {"rules": rules})
    ledger.claim(kinds.LIBVIRT, lab_id, {"uri": owner["libvirt"]})
    ledger.claim(kinds.CONTAINERS, lab_id, EngineAddress(runtime=owner["runtime"], socket=owner["socket"]))
