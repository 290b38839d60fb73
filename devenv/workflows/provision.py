"""`provision` and `deprovision`: an image on one host, or a workload cluster on the lab."""

from collections.abc import Sequence
from pathlib import Path

from devenv.backends.kube import Object
from devenv.core import Assembly, facts
from devenv.engine import Step
from devenv.errors import InterruptError
from devenv.workflows import load, running
from devenv.workflows.target import Target
from devenv.workload.cluster import ClusterProvisioning
from devenv.workload.cluster_removal import ClusterRemoval
from devenv.workload.host import HostProvisioning
from devenv.workload.validation import key_warnings


def provision_host(target: Target, node: str, image: str | None = None) -> None:
    with running.changing(target):
        assembly = running.require_running(load.with_workload_settings(target, load.existing(target)))
        provisioning = HostProvisioning(assembly, node)
        steps = provisioning.steps(image)
        target.reporter.warn(key_warnings(assembly) if image else [])
        _run(target, assembly, steps)
    target.reporter.say(f"{provisioning.node.name} is provisioned.")


def deprovision_host(target: Target, node: str) -> None:
    with running.changing(target):
        assembly = running.require_running(load.existing(target))
        provisioning = HostProvisioning(assembly, node)
        _run(target, assembly, provisioning.removal_steps())
    target.reporter.say(f"{provisioning.node.name} is available.")


def cluster_objects(target: Target, *, fake_api: bool = False) -> list[Object]:
    """What `provision_cluster` would apply. The lab need not exist."""
    if facts.is_up(facts.read_ledger(target.state_folder)):
        assembly = load.with_workload_settings(target, load.existing(target))
    else:
        assembly, resolved = load.wanted(target)
        target.reporter.warn(resolved.notices)
    return ClusterProvisioning(assembly, fake_api=fake_api).objects()


def provision_cluster(target: Target, *, fake_api: bool = False) -> Path:
    """The path of the cluster's kubeconfig."""
    with running.changing(target):
        assembly = running.require_running(load.with_workload_settings(target, load.existing(target)))
        provisioning = ClusterProvisioning(assembly, fake_api=fake_api)
        steps = provisioning.steps()
        target.reporter.warn(provisioning.warnings())
        _run(target, assembly, steps)
    target.reporter.say(f"Cluster {assembly.settings.cluster_name} is running.")
    return provisioning.kubeconfig


def deprovision_cluster(target: Target) -> None:
    with running.changing(target):
        assembly = running.require_running(load.existing(target))
        removal = ClusterRemoval(assembly)
        _run(target, assembly, removal.steps())
    names = ", ".join(removal.names)
    target.reporter.say(f"Cluster {names} is gone." if names else "devenv has made no cluster in this lab.")


def _run(target: Target, assembly: Assembly, steps: Sequence[Step]) -> None:
    try:
        running.run(target, assembly.lab, steps)
    except InterruptError as interruption:
        interruption.hint = "The lab goes on with what it was asked. Run the same command to wait for it again."
        raise
