from pathlib import Path
from typing import Annotated, Literal

from devenv.config.declaring import TRAINS, Area, derived, derived_path, fixed_while_up, setting
from devenv.config.features import EMBEDDED, EXISTING, HOST_LAB, KIND, MINIKUBE, Draft
from devenv.config.values import Allowed, Image, Label, SearchPath, ShellWords, Text, Version, Word, matching

Cluster = Literal["embedded", "kind", "minikube", "tilt", "existing"]
Sha256 = Annotated[str, matching(r"[0-9a-fA-F]{64}"), Allowed("64 hexadecimal digits")]


def _fitting_cluster(s: Draft) -> Cluster:
    if not (s.host_lab_needs or s.devenv_prefer_host_lab):
        return "embedded"
    return "minikube" if s.container_runtime == "podman" else "kind"


class ClusterSettings(Area):
    """Management cluster"""

    bootstrap_cluster: Cluster = fixed_while_up(
        derived(
            "unchanged for a lab that is up; else embedded, unless a setting needs a host lab",
            _fitting_cluster,
            "The management cluster; any but embedded makes a host lab (`--cluster`)",
        )
    )
    devenv_prefer_host_lab: bool = setting(False, "Make a new lab a host lab if no cluster is named, as `make` does")
    devenv_isolated: bool = setting(False, "Give the lab no route to the outside (`--isolated`)", EMBEDDED)
    devenv_rootless: bool | None = setting(
        None, "Make the lab without root", EMBEDDED, unset="true where that works as well as sudo; false for root"
    )
    devenv_quick_reset: bool = setting(True, "Save a new lab's state, so that `reset` takes only seconds", EMBEDDED)
    devenv_suite: Literal["none", "bmo", "capm3"] = setting("none", "The suite whose lab this is; `e2e` sets it")
    namespace: Label = setting("metal3", "Namespace of the BareMetalHosts and the workload cluster")
    ironic_namespace: Label = setting("baremetal-operator-system", "Namespace of the Bare Metal Operator and Ironic")
    nameprefix: Label = setting("baremetal-operator", "Name prefix of the Bare Metal Operator's objects", HOST_LAB)
    kubeconfig: SearchPath = derived_path("~/.kube/config", "Kubeconfig that gets the cluster's context", HOST_LAB)
    capi_config_dir: Path = derived_path("$XDG_CONFIG_HOME/cluster-api", "Folder that holds clusterctl.yaml")
    clusterctl_sha256: Sha256 | None = setting(None, "Checksum of clusterctl", HOST_LAB, unset="the published one")
    kind_version: Version | None = setting(None, "Version of kind", KIND, unset="pinned")
    kind_node_image_version: Word | None = setting(None, "Tag of kind's node image", KIND, unset=TRAINS)
    kind_node_image: Image | None = setting(None, "Container image of kind's node", KIND, unset=TRAINS)
    minikube_version: Version | None = setting(None, "Version of minikube", MINIKUBE, unset="pinned")
    minikube_driver: Literal["kvm2", "docker", "podman"] = setting("kvm2", "minikube's driver", MINIKUBE)
    minikube_base_image: Image | None = setting(None, "Image of the node, unless on kvm2", MINIKUBE, unset="minikube's")
    devenv_minikube_args: ShellWords = setting("", "More arguments for `minikube start`", MINIKUBE)
    devenv_kube_context: Text | None = setting(
        None, "Context in KUBECONFIG that the lab uses", EXISTING, unset="what the lab has; else the current context"
    )
    devenv_yes: bool = setting(False, "Agree to use an existing cluster, and to wipe real servers (`--yes`)")
