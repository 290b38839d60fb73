"""Keeping the hosts as they are while their objects move, and until the new BMO has adopted them."""

import json
from collections.abc import Iterable, Iterator
from functools import partial

from devenv.backends.kube import Kubernetes, Object, annotations, labels_of, name_of, status_of
from devenv.components.enrollment import states
from devenv.components.enrollment.host_status import DETACHED, PAUSED, ironic_name_of, shown_state, state_of
from devenv.components.enrollment.nudging import Nudger
from devenv.components.enrollment.placement import LAB_LABEL, hosts_in
from devenv.components.enrollment.wait_bmo import MOST_NUDGED
from devenv.core import OnLab
from devenv.core.conditions import Stage
from devenv.engine import Change, NotYetError, Together, Work, scope, wait_for
from devenv.model.controllers_manifest import CLUSTERCTL_LABEL, MOVE_LABEL

STATUS = "baremetalhost.metal3.io/status"
BLOCK_MOVE = f"{CLUSTERCTL_LABEL}/block-move"
OUR_PAUSE = "devenv-pivot"
SECONDS_TO_ADOPT = 900
# What Ironic's node must be for a host in each state. BMO leaves a free host `manageable` until it is needed.
ADOPTED = {"provisioned": {"active"}, "externally provisioned": {"active"}, "available": {"manageable", "available"}}


def ensure_held(kubernetes: Kubernetes, namespace: str, others: Iterable[Object]) -> Work:
    """CAPM3 saves the status only of a cluster's hosts. Any other would be inspected, or written to, once more.

    `others` are the namespace's objects, of which clusterctl would leave behind those that nothing owns.
    """
    hosts = hosts_in(kubernetes, namespace)

    def hold(host: Object) -> None:
        saved = {STATUS: json.dumps(host["status"])} if status_of(host) else {}
        # CAPM3 1.14 leaves this on a host that it has freed, and clusterctl would wait for it to go.
        stale = {} if host["spec"].get("consumerRef") else {BLOCK_MOVE: None}
        paused = {PAUSED: annotations(host).get(PAUSED, OUR_PAUSE)}
        kubernetes.patch(host, {"metadata": {"annotations": paused | saved | stale}})

    yield Together(Change("update", f"{name_of(host)}, to pause", partial(hold, host)) for host in hosts)
    needed = {name for host in hosts for name in _secrets_of(host)}
    for item in others:
        is_needed = LAB_LABEL in labels_of(item) or (item["kind"] == "Secret" and item["metadata"]["name"] in needed)
        moves = item["metadata"].get("ownerReferences") or MOVE_LABEL in labels_of(item)
        if is_needed and not moves and item["kind"] not in ("BareMetalHost", "Cluster"):
            label = partial(kubernetes.patch, item, {"metadata": {"labels": {MOVE_LABEL: ""}}})
            yield Change("update", f"{name_of(item)}, to move too", label)


def _secrets_of(host: Object) -> Iterator[str]:
    spec = host["spec"]
    yield from (
        spec[field]["name"] for field in ("userData", "metaData", "networkData") if "name" in spec.get(field, {})
    )
    yield from (spec.get("bmc", {}).get("credentialsName", ""), spec.get("preprovisioningNetworkDataName", ""))
    yield spec.get("image", {}).get("ociAuthSecretName", "")


def ensure_released(kubernetes: Kubernetes) -> Work:
    """A host that the user has paused stays paused."""
    release = partial(kubernetes.patch, changes={"metadata": {"annotations": {PAUSED: None}}})
    held = [host for host in hosts_in(kubernetes) if annotations(host).get(PAUSED) == OUR_PAUSE]
    yield Together(Change("update", f"{name_of(host)}, to resume", partial(release, host)) for host in held)


def busy(kubernetes: Kubernetes) -> Iterator[str]:
    """The hosts in the middle of something, which an Ironic with an empty database could not go on with."""
    for host in hosts_in(kubernetes):
        condition = states.of_host(host["metadata"]["name"], host)
        if condition.stage not in (Stage.FREE, Stage.DEPLOYED, Stage.THEIRS):
            yield condition.describe()


class Adoption(OnLab):
    def wait(self) -> None:
        probe, count = partial(self._is_over, Nudger(self.kubernetes, self.ironic)), len(self.lab.nodes)
        wait_for("BMO to adopt the hosts", probe, timeout=SECONDS_TO_ADOPT + 5 * count, interval=0.3 + count / 100)

    def _is_over(self, nudger: Nudger) -> bool:
        hosts = {ironic_name_of(host): host for host in hosts_in(self.kubernetes)}
        hosts = {name: host for name, host in hosts.items() if not {PAUSED, DETACHED} & annotations(host).keys()}
        nodes = nudger.nodes_of(hosts)

        def is_adopted(name: str) -> bool:
            host, node = hosts[name], nodes.get(name)
            if not (node and status_of(host).get("provisioning", {}).get("ID") == node["uuid"]):
                return False
            # A host in any other state has been given work since, and `up`'s own wait follows it.
            return state_of(host) not in ADOPTED or node["provision_state"] in ADOPTED[state_of(host)]

        pending = {name: host for name, host in hosts.items() if not is_adopted(name)}
        shown = {name: "adopting" if name in pending else shown_state(host) for name, host in hosts.items()}
        scope.states({hosts[name]["metadata"]["name"]: state for name, state in shown.items()})
        if len(hosts) <= MOST_NUDGED:
            nudger.tell(pending, nodes)
        for host in pending.values():
            raise NotYetError(states.of_host(host["metadata"]["name"], host).describe())
        return True
