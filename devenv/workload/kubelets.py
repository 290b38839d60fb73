"""The service `kubelets`: it makes FKAS's Nodes follow their hosts. FKAS itself would keep them ready for ever.

Running labs name this module, so it cannot move.
"""

import logging
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from devenv import config
from devenv.backends.kube import Object, labels_of, status_of
from devenv.components.enrollment.host_status import state_of
from devenv.components.enrollment.placement import Placement
from devenv.components.nodes.fake import SimulatedNodes
from devenv.core import Assembly, OnLab, facts
from devenv.errors import DevenvError
from devenv.fake.kinds import KubeletState
from devenv.labs import factory
from devenv.model.cluster_names import ClusterName
from devenv.model.workload import CLUSTER_LABEL
from devenv.workload.fkas_choice import fkas_of

log = logging.getLogger("kubelets")

HOST_LABEL = "metal3.io/uuid"
NODES = "/api/v1/nodes"
# The status, reason and message of the condition Ready. Kubernetes says Unknown when a kubelet falls silent.
READY: dict[KubeletState, tuple[str, str, str]] = {
    "ready": ("True", "KubeletReady", "the host runs its image"),
    "not-ready": ("False", "KubeletNotReady", "injected fault: node-not-ready"),
    "off": ("Unknown", "NodeStatusUnknown", "the host is off, or does not run its image"),
}


class Kubelets(OnLab):
    def __init__(self, assembly: Assembly) -> None:
        super().__init__(assembly)
        self._fkas = fkas_of(assembly)
        self._simulator = assembly.platform.control if isinstance(assembly.platform, SimulatedNodes) else None
        self._settled: dict[str, KubeletState] | None = None
        self.interval = (0.5 if self._simulator else 3) + len(self.lab.nodes) / 100

    def follow(self) -> None:
        """A Node is ready when FKAS makes it. So while all should be, only a change in the simulator matters."""
        simulated = self._simulator.kubelets() if self._simulator else {}
        if self._simulator and simulated == self._settled:
            return
        self._settled, is_settled = None, "not-ready" not in simulated.values()
        clusters: dict[str, dict[str, tuple[str, KubeletState]]] = {}
        for name, host in Placement.of(self.assembly.registrar).hosts.items():
            if (cluster := labels_of(host).get(CLUSTER_LABEL)) and state_of(host) == "provisioned":
                state = simulated.get(name) or ("ready" if status_of(host).get("poweredOn") else "off")
                members = clusters.setdefault(str(ClusterName(host["metadata"]["namespace"], cluster)), {})
                members[host["metadata"]["uid"]] = name, state
                is_settled &= state == "ready"
        failures = []
        for cluster, port in self._fkas.told.get("ports", {}).items():
            try:
                self._report(port, clusters.get(cluster, {}))
            except DevenvError as error:  # One cluster without an API must not hold up the others.
                failures.append(f"{cluster}: {error.message}")
        if failures:
            raise DevenvError("; ".join(failures))
        self._settled = simulated if is_settled else None

    def _report(self, port: int, hosts: dict[str, tuple[str, KubeletState]]) -> None:
        for node in (self._fkas.ask_cluster(port, "GET", NODES)["items"] or []) if hosts else ():
            if found := hosts.get(labels_of(node).get(HOST_LABEL, "")):
                host, state = found
                if conditions := conditions_for(node, state):
                    name = node["metadata"]["name"]
                    self._fkas.ask_cluster(port, "PATCH", f"{NODES}/{name}", {"status": {"conditions": conditions}})
                    log.info("%s: Node %s has Ready=%s, as %s", host, name, READY[state][0], READY[state][2])


def conditions_for(node: Object, state: KubeletState) -> list[Object] | None:
    """None if the Node has them already. FKAS gives a Node the condition Ready twice."""
    (status, reason, message), found = READY[state], status_of(node).get("conditions", [])
    if {one["status"] for one in found if one["type"] == "Ready"} == {status}:
        return None
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = {"type": "Ready", "status": status, "reason": reason, "message": message}
    return [
        *(one for one in found if one["type"] != "Ready"),
        ready | {"lastHeartbeatTime": now, "lastTransitionTime": now},
    ]


def main(state_folder: Path) -> None:
    """It takes the lab anew whenever a command has written the ledger."""
    version, kubelets, complaint = 0, None, ""
    while True:
        try:
            if version != (now := (state_folder / "ledger.json").stat().st_mtime_ns):
                ledger = facts.read_ledger(state_folder)
                kubelets = Kubelets(factory.assemble(config.restore(ledger.get(facts.SETTINGS), os.environ), ledger))
                version = now
            assert kubelets
            kubelets.follow()
            complaint = ""
        except DevenvError as error:
            if complaint != error.message:
                log.warning("%s", complaint := error.message)
        time.sleep(kubelets.interval if kubelets else 1)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    main(Path(sys.argv[1]))
