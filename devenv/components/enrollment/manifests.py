"""The inventory and the BareMetalHosts: on disk, and in Kubernetes."""

import base64
from collections.abc import Iterator
from functools import partial

from devenv.backends.files import SECRET, File, as_json, as_yaml, ensure_absent, ensure_written
from devenv.backends.kube import DIGEST, Kubernetes, Object, annotations, by_name, labels_of
from devenv.core import Check, Context, Steps
from devenv.engine import NotYetError, Step, Work
from devenv.model import hosts
from devenv.model.lab import LabSpec
from devenv.model.nodes import Node

LAB_LABEL = "devenv.metal3.io/lab"
REVISION = "devenv.metal3.io/revision"


def files(lab: LabSpec) -> Iterator[File]:
    layout = lab.layout
    yield File(layout.inventory, as_json({"nodes": [hosts.inventory_entry(lab, node) for node in lab.nodes]}), SECRET)
    texts = {node.domain: as_yaml(hosts.bmc_secret(node), hosts.bare_metal_host(node)) for node in lab.nodes}
    yield from (File(layout.host_manifests / f"{domain}.yaml", text, SECRET) for domain, text in texts.items())
    yield File(layout.all_host_manifests, "".join(texts.values()), SECRET)


def inventory_step(lab: LabSpec) -> Step:
    def work() -> Work:
        wanted = list(files(lab))
        found = set(lab.layout.host_manifests.glob("node_*.yaml"))
        yield from ensure_absent(sorted(found - {file.path for file in wanted}))
        yield from ensure_written(wanted)

    return Step("inventory", "configure", work, (Steps.FOLDER,))


def objects(context: Context, node: Node) -> tuple[Object, Object]:
    """The node's Secret and BareMetalHost, placed in the lab's namespace and marked as the lab's."""
    marks = {"namespace": context.settings.namespace, "labels": {LAB_LABEL: context.lab_id}}
    secret, host = hosts.bmc_secret(node), hosts.bare_metal_host(node)
    secret["metadata"] |= marks
    host["metadata"] |= marks | {"annotations": {REVISION: context.lab.revision(node)}}
    return secret, host


def surplus(context: Context, kubernetes: Kubernetes, api_version: str, kind: str) -> list[Object]:
    """The Secrets or BareMetalHosts that the lab applied for nodes that it no longer has, or in another namespace."""
    names = {name for node in context.lab.nodes for name in (node.name, hosts.secret_name(node.name))}
    return [
        item
        for item in kubernetes.present(api_version, kind)
        if labels_of(item).get(LAB_LABEL) == context.lab_id
        and DIGEST in annotations(item)
        and (item["metadata"]["name"] not in names or item["metadata"]["namespace"] != context.settings.namespace)
    ]


def check(context: Context, kubernetes: Kubernetes) -> Check:
    return Check("the BareMetalHosts and their Secrets match the inventory", partial(_compare, context, kubernetes))


def _compare(context: Context, kubernetes: Kubernetes) -> None:
    place = context.settings.namespace
    found_hosts = by_name(kubernetes.items(hosts.HOST_API, "BareMetalHost", place))
    secrets = by_name(kubernetes.items("v1", "Secret", place))
    for node in context.lab.registered_nodes:
        if node.name not in found_hosts:
            raise NotYetError(f"there is no BareMetalHost {node.name}")
        spec, wanted = found_hosts[node.name]["spec"], hosts.bare_metal_host(node)["spec"]
        for field in "bootMACAddress", "bmc":
            if spec.get(field) != wanted[field]:
                raise NotYetError(f"{node.name} has {field} {spec.get(field)}, not {wanted[field]}")
        data = secrets.get(hosts.secret_name(node.name), {}).get("data", {})
        stored = [base64.b64decode(data.get(key, "")).decode(errors="replace") for key in ("username", "password")]
        if stored != [node.bmc.username, node.bmc.password]:
            raise NotYetError(f"Secret {hosts.secret_name(node.name)} does not hold the BMC's credentials")
