"""The few things that a user knows of a lab, and which of its many steps make each."""

from collections.abc import Mapping

DOWNLOADS = "Downloads and builds"
STEPS_OF = {
    "Folder": "folder credentials inventory machine supervisor controller-choice",
    "Networks": "namespaces links networks vlans uplink gateway bridges firewall dhcp keepalived",
    "Container images": "engine registry mirror pod-mirror",
    "Boot images": "images file-servers image-server ipxe firmware",
    "Nodes and BMCs": "libvirt vms bmcs bmc-lists",
    "Ironic": "ironic database clouds.yaml irso",
    "Kubernetes": "kubernetes cluster context target target-kubernetes minikube-driver tilt-settings cert-manager",
    "Bare Metal Operator": "bmo operator withdrawal",
    "Cluster API": "capi cabpk kcp providers clusterctl-inventory clusterctl.yaml",
    "CAPM3 and IPAM": "capm3 ipam",
    "Hosts": "host-manifests hosts",
    "Tools for the suite": "suite",
    "Checks": "verify",
    "Snapshot for reset": "baseline",
}
SUBJECT_OF = {step: subject for subject, steps in STEPS_OF.items() for step in steps.split()}
# These serve something else, and are worth a line only if they fail.
UNSEEN = {"controller-removal", "diagnostics", "workload-gateway"}


def subjects(phases: Mapping[str, str]) -> dict[str, str]:
    """By step, given the phase of each. Any step of a command that has few goes by its own name."""

    def subject(step: str) -> str:
        if len(phases) == 1:
            return step
        if phases[step] == "prepare":
            return DOWNLOADS
        if step.endswith("-image") and "engine" in phases:
            return "Container images"
        return "" if step in UNSEEN else SUBJECT_OF.get(step.removesuffix("-objects"), step)

    return {step: subject(step) for step in phases}
