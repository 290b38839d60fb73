"""The kinds of thing that a host lab makes, and how each is removed with only the ledger's details to go by."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from devenv.backends import clusterctl_config, hypervisor, kind, privileged
from devenv.backends.containers import Containers, Engine
from devenv.backends.files import File
from devenv.backends.kube_guest import Guest, identity
from devenv.backends.kubeconfig import Kubeconfig
from devenv.backends.minikube import Minikube
from devenv.engine import scope
from devenv.engine.ledger import Ledger, Resource
from devenv.errors import HostError
from devenv.helper import firewall, tenancy
from devenv.model.layout import Layout
from devenv.model.nodes import stable_uuid
from devenv.phases import folder
from devenv.phases.host import daemons

TENANCY = "tenancy"
LINKS = "links"
INTERFACE = "interface"
LEG = "link"
FIREWALL = "firewall"
LIBVIRT = "libvirt"
CONTAINERS = "containers"
KIND_NETWORK = "network"
KIND_CLUSTER = "cluster"
MINIKUBE = "minikube cluster"
GUEST = "objects in context"
CONTEXT = "context"
PROVIDER_ENTRY = "provider in"


def _engine(resource: Resource) -> Engine:
    runtime, socket = resource.details["runtime"], resource.details["socket"]
    try:
        return daemons.engine_at(runtime, socket)
    except HostError:
        daemons.start(runtime)
        return daemons.engine_at(runtime, socket)


def _remove_containers(resource: Resource) -> None:
    containers = Containers(_engine(resource), resource.name)
    scope.in_parallel(containers.remove, containers.names())


def _remove_libvirt_objects(resource: Resource) -> None:
    uri, label = resource.details["uri"], resource.name
    for change in daemons.libvirt_started(uri):
        change.apply()
    with hypervisor.connected(uri) as libvirt:
        for domain in libvirt.domains().values():
            if domain.lab == label:
                libvirt.remove_domain(domain)
        for network in libvirt.networks().values():
            if network.lab == label:
                libvirt.remove_network(network)
        for name, pool in libvirt.pools().items():
            if pool.UUIDString() == stable_uuid(label, f"pool/{name}"):
                with hypervisor.explained(f"remove pool {name}"):
                    if pool.isActive():
                        pool.destroy()
                    pool.undefine()


def _remove_minikube(resource: Resource) -> None:
    # Not the lab's kubeconfig, whose folder may be gone.
    with tempfile.TemporaryDirectory() as scratch:
        env = resource.details["env"] | {"KUBECONFIG": f"{scratch}/config"}
        Minikube(Path(resource.details["program"]), env).delete()


def _leave_cluster(resource: Resource) -> None:
    kubeconfig, listing = Path(resource.details["file"]), Path(resource.details["listing"])
    guest = Guest(kubeconfig, listing, resource.name)
    if Kubeconfig(kubeconfig).server_of(resource.name) and identity(guest) == resource.details["identity"]:
        guest.leave()
    else:
        scope.notice(f"the context {resource.name} no longer names the lab's cluster, so nothing is removed from that")
        listing.unlink(missing_ok=True)


def _remove_context(resource: Resource) -> None:
    path = Path(resource.details["file"])
    kubeconfig = Kubeconfig(path)
    kubeconfig.remove(resource.name, fall_back_to=resource.details["previous"])
    if resource.details["made_file"] and not any(kubeconfig.read()[key] for key in ("clusters", "contexts", "users")):
        path.unlink(missing_ok=True)


def _remove_provider_entry(resource: Resource) -> None:
    if not (path := Path(resource.name)).exists():
        return
    if (rest := clusterctl_config.without_ours(path.read_text())) or not resource.details["made_file"]:
        File(path, rest, path.stat().st_mode & 0o777).write()
    else:
        path.unlink()


def _remove_links(resource: Resource) -> None:
    privileged.helper.call("links", {"links": {}, "label": resource.name, "dry_run": False})


def _give_back(resource: Resource) -> None:
    privileged.helper.call("interfaces", {"name": resource.name, "lend": False, **resource.details})


def _remove_firewall(resource: Resource) -> None:
    privileged.helper.call("firewall", {"name": resource.name, "wanted": False, **resource.details}, timeout=600)


REMOVERS: dict[str, Callable[[Resource], None]] = {
    TENANCY: lambda resource: privileged.helper.call("tenancy", {"leave": resource.name}),
    LINKS: _remove_links,
    INTERFACE: _give_back,
    LEG: lambda resource: privileged.helper.call("leg", {"name": resource.name, **resource.details}),
    FIREWALL: _remove_firewall,
    LIBVIRT: _remove_libvirt_objects,
    CONTAINERS: _remove_containers,
    KIND_NETWORK: lambda resource: kind.remove_network(_engine(resource)),
    KIND_CLUSTER: lambda resource: kind.Kind(_engine(resource), resource.name).remove(),
    MINIKUBE: _remove_minikube,
    GUEST: _leave_cluster,
    CONTEXT: _remove_context,
    PROVIDER_ENTRY: _remove_provider_entry,
}


def undo(ledger: Ledger, resource: Resource) -> None:
    """Remove something that a running lab no longer wants."""
    REMOVERS[resource.kind](resource)
    ledger.release(resource.kind, resource.name)


def owned(ledger: Ledger, kind_of_resource: str) -> list[Resource]:
    return [resource for resource in ledger.resources if resource.kind == kind_of_resource]


def rediscover(ledger: Ledger, label: str) -> None:
    """Without a ledger, the machine's record of its lab leads to all that carries the lab's label."""
    tenant = tenancy.tenant()
    layout = Layout(Path(tenant["working_dir"]))
    if folder.read_marker(layout.root).get("label") == label:
        folder.claim(ledger, layout)
    ledger.claim(TENANCY, label)
    ledger.claim(LINKS, label)
    for name, rules in firewall.in_place(label).items():
        ledger.claim(FIREWALL, name, rules=rules)
    ledger.claim(LIBVIRT, label, uri=tenant["libvirt"])
    ledger.claim(CONTAINERS, label, runtime=tenant["runtime"], socket=tenant["socket"])
