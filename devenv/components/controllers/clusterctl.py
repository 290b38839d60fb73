"""The lab's clusterctl, and what it needs to find in a cluster in order to move objects."""

from devenv.backends import clusterctl
from devenv.backends.kube import Object, reference
from devenv.backends.tools import Tool
from devenv.model.controllers import ClusterctlProvider
from devenv.model.controllers_manifest import CLUSTERCTL_LABEL, definition
from devenv.model.lab import LabSpec

INVENTORY = f"{CLUSTERCTL_LABEL}/v1alpha3", "Provider"
INVENTORY_CRD = definition(f"providers.{CLUSTERCTL_LABEL}")


def program_of(lab: LabSpec) -> Tool:
    """A nightly build has no clusterctl of its own, and takes the train's."""
    settings, release = lab.settings, lab.train.release("capi")
    tag = release.ref if release.is_published else settings.pins["capi"]
    url = f"{settings.devenv_releases_url.rstrip('/')}/{settings.capi_base_url}/releases/download/{tag}"
    cache = settings.devenv_cache_dir
    return clusterctl.program(cache, tag, f"{url}/clusterctl-linux-amd64", settings.clusterctl_sha256)


def inventory_definition() -> Object:
    """For a cluster on which `clusterctl init` has not run."""
    group, _, version = INVENTORY[0].partition("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    names = {"kind": INVENTORY[1], "plural": "providers"}
    return INVENTORY_CRD | {"spec": {"group": group, "names": names, "scope": "Namespaced", "versions": versions}}


def inventory_entry(provider: ClusterctlProvider, namespace: str, version: str) -> Object:
    entry = reference(*INVENTORY, provider.label, namespace)
    labels = {
        CLUSTERCTL_LABEL: "",
        f"{CLUSTERCTL_LABEL}/core": "inventory",
        "cluster.x-k8s.io/provider": provider.label,
    }
    entry["metadata"]["labels"] = labels
    return entry | {"providerName": provider.name, "type": provider.type, "version": version}
