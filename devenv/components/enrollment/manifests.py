"""The inventory and the BareMetalHosts: on disk, and in Kubernetes."""

from collections.abc import Callable, Container, Iterator
from functools import partial

from devenv.backends.files import SECRET, File, as_json, as_yaml, ensure_absent, ensure_written
from devenv.backends.kube import Object, is_leaving, labels_of, name_of, namespace
from devenv.components.enrollment.placement import LAB_LABEL, Placement, is_ours, place_of
from devenv.core import Check, Context, Registrar, Steps
from devenv.engine import Change, NotYetError, Step, Together, Work
from devenv.model import hosts
from devenv.model.lab import LabSpec
from devenv.model.nodes import Node

REVISION = "devenv.metal3.io/revision"
# The fields of a registered host that BMO lets nobody change.
FIXED = frozenset({"bootMACAddress", "bmc.address"})


def files(lab: LabSpec) -> Iterator[File]:
    layout = lab.layout
    yield File(layout.inventory, as_json({"nodes": [hosts.inventory_entry(lab, node) for node in lab.nodes]}), SECRET)
    texts = {node.domain: as_yaml(*_for_the_user(lab, node)) for node in lab.nodes}
    yield from (File(layout.host_manifests / f"{domain}.yaml", text, SECRET) for domain, text in texts.items())
    yield File(layout.all_host_manifests, "".join(texts.values()), SECRET)


def _for_the_user(lab: LabSpec, node: Node) -> list[Object]:
    """As with metal3-dev-env, they name no namespace, unless the node has one of its own."""
    place = {"namespace": node.namespace} if node.namespace != lab.settings.namespace else {}
    pair = hosts.bmc_secret(node), hosts.bare_metal_host(node)
    return [item | {"metadata": item["metadata"] | place} for item in pair]


def inventory_step(lab: LabSpec) -> Step:
    def work() -> Work:
        wanted = list(files(lab))
        found = set(lab.layout.host_manifests.glob("node_*.yaml"))
        yield from ensure_absent(sorted(found - {file.path for file in wanted}))
        yield from ensure_written(wanted)

    return Step("inventory", "configure", work, (Steps.FOLDER,))


def objects(context: Context, node: Node) -> tuple[Object, Object]:
    """The node's Secret and BareMetalHost, placed in the node's namespace and marked as the lab's."""
    secret, host = hosts.bmc_secret(node), hosts.bare_metal_host(node)
    for item in secret, host:
        item["metadata"] |= {"namespace": node.namespace, "labels": labels_of(item) | {LAB_LABEL: context.label}}
    host["metadata"]["annotations"] = {REVISION: context.lab.revision(node)}
    return secret, host


def surplus_secrets(registrar: Registrar, placement: Placement) -> list[Object]:
    """The Secrets that the lab applied for nodes that it no longer has, or in a namespace that it has left."""
    nodes = registrar.lab.nodes
    kept = {secret_place(node) for node in nodes if not node.is_spare}
    namings = hosts.secret_name, hosts.config_drive_name
    kept |= {(place_of(host)[0], named(name)) for name, host in placement.hosts.items() for named in namings}
    found = [item for item in registrar.kubernetes.present("v1", "Secret") if is_ours(registrar.context, item)]
    endings = tuple(named("") for named in namings)  # A cluster's template may hold Secrets too.
    return [item for item in found if place_of(item) not in kept and place_of(item)[1].endswith(endings)]


def secret_place(node: Node) -> tuple[str, str]:
    return node.namespace, hosts.secret_name(node.name)


def secrets_of(registrar: Registrar, listing: Callable[..., list[Object]]) -> dict[tuple[str, str], Object]:
    """Those in the hosts' namespaces, by their places. `listing` is `Kubernetes.items`, or one like it."""
    return {place_of(item): item for place in registrar.lab.namespaces for item in listing("v1", "Secret", place)}


def ensure_namespaces(registrar: Registrar) -> Work:
    return registrar.kubernetes.ensure_applied(map(namespace, registrar.lab.namespaces))


def edits(node: Node, host: Object) -> dict[str, object]:
    """The fields that tie a host to its node and that somebody has changed, each with the value that it should have."""
    spec, wanted = host.get("spec") or {}, hosts.bare_metal_host(node)["spec"]
    changed = {f"bmc.{key}": value for key, value in wanted["bmc"].items() if spec.get("bmc", {}).get(key) != value}
    is_same = spec.get("bootMACAddress", "").lower() == node.mac.lower()
    return changed | ({} if is_same else {"bootMACAddress": node.mac})


def ensure_applied(registrar: Registrar, placement: Placement, spared: Container[str] = ()) -> Work:
    """The Secrets and the hosts, but for the FIXED fields and the hardware of the hosts that `spared` names."""
    kubernetes, nodes = registrar.kubernetes, [node for node in registrar.nodes if not placement.is_moved(node.name)]
    pairs = {node: objects(registrar.context, node) for node in nodes}
    secrets = secrets_of(registrar, partial(kubernetes.present, whole=True))
    yield Together(kubernetes.ensure_applied(secret for secret, _ in pairs.values()))
    yield Together(kubernetes.ensure_applied(host for node, (_, host) in pairs.items() if node.name not in spared))

    def restorations() -> Iterator[tuple[Object, Object]]:
        """As patches, since applying the object again would undo the user's other edits too, such as `online`."""
        for node, (secret, host) in pairs.items():
            if place_of(secret) in secrets and not _has_credentials(node, secrets):
                yield secret, {"data": secret["data"]}
            edited = edits(node, placement.hosts.get(node.name, host)).keys() - (FIXED if node.name in spared else ())
            spec = {"bmc": {key: value for key, value in host["spec"]["bmc"].items() if f"bmc.{key}" in edited}}
            if edited:
                yield host, {"spec": spec | {key: value for key, value in host["spec"].items() if key in edited}}

    yield Together(Change("update", name_of(item), partial(kubernetes.patch, item, it)) for item, it in restorations())


def check(registrar: Registrar) -> Check:
    return Check("the BareMetalHosts and their Secrets match the inventory", partial(_compare, registrar))


def _compare(registrar: Registrar) -> None:
    placement = Placement.of(registrar)
    secrets = secrets_of(registrar, registrar.kubernetes.items)
    for node in registrar.nodes:
        if (host := placement.hosts.get(node.name)) is None:
            raise NotYetError(f"there is no BareMetalHost {node.name}")
        if is_leaving(host):
            raise NotYetError(f"BareMetalHost {node.name} is being deleted")
        if placement.is_moved(node.name):
            continue
        # A host that is in use cannot be made anew, which is what it takes to change the FIXED fields.
        if not (registrar.hosts_hold_the_state and placement.condition(node.name).is_in_use):
            for field, value in edits(node, host).items():
                raise NotYetError(f"the {field} of {node.name} has been changed from {value}")
        if not _has_credentials(node, secrets):
            raise NotYetError(f"Secret {hosts.secret_name(node.name)} does not hold the BMC's credentials")


def _has_credentials(node: Node, secrets: dict[tuple[str, str], Object]) -> bool:
    data = secrets.get(secret_place(node), {}).get("data") or {}
    return bool(hosts.bmc_secret(node)["data"].items() <= data.items())
