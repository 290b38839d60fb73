"""The inventory and the BareMetalHosts: on disk, and in Kubernetes."""

import base64
from collections.abc import Iterator
from functools import partial

from devenv.backends.files import SECRET, File, absent, as_json, as_yaml, written
from devenv.backends.kube import DIGEST, Object, annotations, name_of
from devenv.engine.steps import Change, Step, Work
from devenv.engine.waiting import NotYetError
from devenv.model import hosts
from devenv.model.lab import Lab
from devenv.model.nodes import Node
from devenv.phases.site import Site

LAB_LABEL = "devenv.metal3.io/lab"
REVISION = "devenv.metal3.io/revision"


def files(lab: Lab) -> Iterator[File]:
    layout = lab.layout
    yield File(layout.inventory, as_json({"nodes": [hosts.inventory_entry(lab, node) for node in lab.nodes]}), SECRET)
    texts = {node.domain: as_yaml(hosts.bmc_secret(node), hosts.bare_metal_host(node)) for node in lab.nodes}
    yield from (File(layout.host_manifests / f"{domain}.yaml", text, SECRET) for domain, text in texts.items())
    yield File(layout.all_host_manifests, "".join(texts.values()), SECRET)


def inventory_step(lab: Lab) -> Step:
    def work() -> Work:
        wanted = list(files(lab))
        yield from absent(sorted(set(lab.layout.host_manifests.glob("node_*.yaml")) - {file.path for file in wanted}))
        yield from written(wanted)

    return Step("inventory", "configure", work, ("folder",))


def namespace(name: str) -> Object:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def applied_nodes(lab: Lab) -> tuple[Node, ...]:
    return () if lab.settings.skip_apply_bmh else lab.nodes


def objects(site: Site, node: Node) -> tuple[Object, Object]:
    """The node's Secret and BareMetalHost, placed in the lab's namespace and marked as the lab's."""
    marks = {"namespace": site.settings.namespace, "labels": {LAB_LABEL: site.label}}
    secret, host = hosts.bmc_secret(node), hosts.bare_metal_host(node)
    secret["metadata"] |= marks
    host["metadata"] |= marks | {"annotations": {REVISION: site.lab.revision(node)}}
    return secret, host


def surplus(site: Site, api_version: str, kind: str) -> list[Object]:
    """The Secrets or BareMetalHosts that the lab applied for nodes that it no longer has, or in another namespace."""
    names = {name for node in site.lab.nodes for name in (node.name, hosts.secret_name(node.name))}
    return [
        item
        for item in site.kubernetes.present(api_version, kind)
        if (item["metadata"].get("labels") or {}).get(LAB_LABEL) == site.label
        and DIGEST in annotations(item)
        and (item["metadata"]["name"] not in names or item["metadata"]["namespace"] != site.settings.namespace)
    ]


def deletion(site: Site, item: Object) -> Change:
    return Change("remove", name_of(item), partial(site.kubernetes.delete, item))


def check_applied(site: Site) -> None:
    """Every BareMetalHost and Secret says what the inventory says."""
    place = site.settings.namespace
    found_hosts = {
        item["metadata"]["name"]: item for item in site.kubernetes.items(hosts.HOST_API, "BareMetalHost", place)
    }
    secrets = {item["metadata"]["name"]: item for item in site.kubernetes.items("v1", "Secret", place)}
    for node in applied_nodes(site.lab):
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
