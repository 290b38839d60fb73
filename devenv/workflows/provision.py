"""`provision` and `deprovision`: an image on one host, or a workload cluster on the lab.

The lab is locked only while devenv changes it. While the controllers work, `reload` and other clusters can go ahead.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from devenv import config
from devenv.backends.kube import Object
from devenv.components.controllers.expansion import clusterctl_variables
from devenv.config.stored import OF_THE_WORKLOAD
from devenv.core import Assembly, facts
from devenv.core.proxies import using_proxies
from devenv.engine import Step, scope
from devenv.engine.ledger import locked
from devenv.errors import InterruptError
from devenv.labs import factory
from devenv.workflows import load, running
from devenv.workflows.target import Target
from devenv.workload import cluster_removal
from devenv.workload.cluster import ClusterProvisioning
from devenv.workload.host import HostProvisioning
from devenv.workload.own_clusters import OwnClusters
from devenv.workload.request import ClusterRequest, Wish
from devenv.workload.validation import key_warnings
from devenv.workload.watching import require_up

SECONDS_FOR_THE_LOCK = 1800


def provision_host(target: Target, node: str, image: str | None = None) -> None:
    with running.changing(target, patience=SECONDS_FOR_THE_LOCK):
        assembly = running.require_running(load.with_workload_settings(target, load.existing(target)))
        provisioning = HostProvisioning(assembly, node)
        steps = provisioning.steps(image)
        target.reporter.warn(key_warnings(assembly) if image else [])
        _run(target, assembly, steps)
    _run(target, assembly, provisioning.waiting_steps())
    target.reporter.say(f"{provisioning.node.name} is provisioned.")


def deprovision_host(target: Target, node: str) -> None:
    with running.changing(target, patience=SECONDS_FOR_THE_LOCK):
        assembly = running.require_running(load.existing(target))
        provisioning = HostProvisioning(assembly, node)
        _run(target, assembly, provisioning.removal_steps())
    target.reporter.say(f"{provisioning.node.name} is available.")


def cluster_objects(target: Target, request: ClusterRequest) -> list[Object]:
    """What `provision_cluster` would apply. The lab need not exist."""
    if facts.is_up(facts.read_ledger(target.state_folder)):
        lab = load.existing(target)
        saved = lab.ledger.get(facts.SETTINGS)
    else:
        lab, resolved = load.wanted(target)
        saved = resolved.saved
    with using_proxies(lab.lab):
        return _provisioning(target, lab, saved, request).objects()


def provision_cluster(target: Target, request: ClusterRequest) -> Path:
    """The path of the cluster's kubeconfig."""
    with running.changing(target, patience=SECONDS_FOR_THE_LOCK):
        lab = running.require_running(load.existing(target))
        with using_proxies(lab.lab):
            provisioning = _provisioning(target, lab, lab.ledger.get(facts.SETTINGS), request)
            steps = provisioning.steps()
        target.reporter.warn(provisioning.warnings())
        _run(target, lab, steps)
    _run(target, lab, provisioning.waiting_steps(partial(_locked_again, lab, scope.activity)))
    target.reporter.say(f"Cluster {provisioning.cluster.name} is running.")
    return provisioning.kubeconfig


def deprovision_cluster(target: Target, name: str | None = None, namespace: str | None = None) -> None:
    ClusterRequest(name, namespace)  # It raises for what cannot be a name.
    with running.changing(target, patience=SECONDS_FOR_THE_LOCK):
        lab = running.require_running(load.existing(target))
        usual = name or load.workload_settings(target, lab.ledger).cluster_name
        with using_proxies(lab.lab):
            if (cluster := cluster_removal.meant(lab, name, namespace, usual)) is None:
                target.reporter.say(f"devenv has made no cluster {f'named {name} ' if name else ''}in this lab.")
                return
            removal = cluster_removal.ClusterRemoval(lab, cluster)
            steps = removal.deleting()
        _run(target, lab, steps)
    _run(target, lab, removal.waiting())
    with _locked_again(lab, target.reporter.say) as lab, using_proxies(lab.lab):
        _run(target, lab, cluster_removal.ClusterRemoval(lab, cluster).tidying())
    target.reporter.say(f"Cluster {cluster.name} is gone.")


def _provisioning(
    target: Target, lab: Assembly, saved: Mapping[str, str], request: ClusterRequest
) -> ClusterProvisioning:
    """The lab keeps the shape that `saved` gives it, and takes only what the user now says about the workload."""
    now = load.resolve(target, saved if facts.is_up(lab.ledger) else {})
    texts = {**saved, **{name: text for name, text in now.saved.items() if name in OF_THE_WORKLOAD}}
    environ = {**target.environ, **now.settings.proxies}
    wish = Wish(request, OwnClusters(lab), config.restore(texts, environ))
    target.reporter.warn([*now.notices, *wish.notices()])
    assembly = factory.assemble(config.restore(texts | wish.overrides(), environ), lab.ledger)
    return ClusterProvisioning(
        assembly, wish, clusterctl_variables(now.settings) if "templates" in wish.options else {}
    )


@contextlib.contextmanager
def _locked_again(lab: Assembly, tell: Callable[[str], object]) -> Iterator[Assembly]:
    """Other commands may have written the ledger since."""
    with locked(lab.ledger.folder, SECONDS_FOR_THE_LOCK, tell):
        require_up(lab)
        yield factory.assemble(lab.settings, facts.read_ledger(lab.ledger.folder))


def _run(target: Target, assembly: Assembly, steps: Sequence[Step]) -> None:
    try:
        if steps:
            running.run(target, assembly.lab, steps)
    except InterruptError as interruption:
        interruption.hint = "The lab goes on with what it was asked. Run the same command to wait for it again."
        raise
