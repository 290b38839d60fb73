"""Following a cluster's machines on their way up, and its hosts on their way back."""

from collections.abc import Callable, Mapping

from devenv.backends.kube import Object, is_true, labels_of, name_of, status_of
from devenv.components.enrollment.host_status import shown_state, state_of
from devenv.core import Assembly, OnLab
from devenv.core.conditions import run_in_order
from devenv.engine import scope, wait_for
from devenv.errors import DevenvError
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_dialects import CORE
from devenv.workload import boot_progress
from devenv.workload.boot_progress import Progress
from devenv.workload.watching import HostWatch
from devenv.workload.writer import SECONDS_FOR_A_HOST, seconds_between_looks

# Every train serves this version, whichever the objects were written in.
CAPI = f"{CORE}/v1beta2"
CONTROL_PLANE_LABEL = f"{CORE}/control-plane"
DEPLOYMENT_LABEL = f"{CORE}/deployment-name"
HOSTS_AT_ONCE = 20
MOST_EXPLAINED = 5


class Machines(OnLab):
    """Made before the cluster is changed, so that it knows the hosts' old errors from new ones."""

    def __init__(self, assembly: Assembly, cluster: str) -> None:
        super().__init__(assembly)
        self._cluster = cluster
        self._before = assembly.registrar.hosts()
        self._watch = HostWatch(assembly, self._before.values())

    def hosts(self) -> list[Object]:
        """Those that the cluster had when this object was made."""
        return list(self._consumed(self._before, self._items("Machine")).values())

    def wait_until_running(self) -> None:
        self._wait("the machines to run", lambda: self._all_are(lambda machine: _phase(machine) == "Running"))

    def wait_until_ready(self) -> None:
        self._wait("the nodes to be ready", lambda: self._all_are(lambda machine: is_true(machine, "NodeReady")))

    def wait_until_gone(self, hosts: list[str], nudge: Callable[[object], None]) -> None:
        """`hosts` are those that must come back. `nudge` is told of their states at each look."""

        watch = HostWatch(self.assembly, self._before.values(), "devenv deprovision cluster")

        def is_gone() -> bool:
            found = self.assembly.registrar.hosts()
            mine = {name: found[name] for name in hosts if name in found}
            scope.states({name: shown_state(host) for name, host in mine.items()})
            watch.look(list(mine.values()))
            nudge([shown_state(host) for host in mine.values()])
            are_free = all(state_of(h) == "available" and not h["spec"].get("consumerRef") for h in mine.values())
            return are_free and not self.kubernetes.get(CAPI, "Cluster", self._cluster, self.settings.namespace)

        self._wait(f"the cluster {self._cluster} to go", is_gone)

    def _wait(self, fact: str, probe: Callable[[], bool]) -> None:
        settings, nodes = self.settings, len(self.lab.nodes)
        rounds = settings.control_plane_machine_count + 1 + nodes // HOSTS_AT_ONCE
        interval = seconds_between_looks(self.assembly)
        wait_for(fact, probe, timeout=SECONDS_FOR_A_HOST * rounds, interval=interval, evidence=self._evidence)

    def _items(self, kind: str) -> list[Object]:
        found = self.kubernetes.items(CAPI, kind, self.settings.namespace)
        return [item for item in found if labels_of(item).get(CLUSTER_LABEL) == self._cluster]

    def _consumed(self, hosts: Mapping[str, Object], machines: list[Object]) -> dict[str, Object]:
        """The host of each machine that has one, by the machine's name."""
        consumers = {host["spec"].get("consumerRef", {}).get("name"): host for host in hosts.values()}
        parts = {machine["metadata"]["name"]: machine["spec"]["infrastructureRef"]["name"] for machine in machines}
        return {name: consumers[part] for name, part in parts.items() if part in consumers}

    def _all_are(self, is_done: Callable[[Object], bool]) -> bool:
        settings, machines = self.settings, self._items("Machine")
        hosts = self._consumed(self.assembly.registrar.hosts(), machines)
        scope.states({m["metadata"]["name"]: self._shown(m, hosts.get(m["metadata"]["name"])) for m in machines})
        self._watch.look(list(hosts.values()))
        control_planes = [machine for machine in machines if CONTROL_PLANE_LABEL in labels_of(machine)]
        workers = [machine for machine in machines if labels_of(machine).get(DEPLOYMENT_LABEL) == self._cluster]
        wanted = settings.control_plane_machine_count, settings.worker_machine_count
        return (len(control_planes), len(workers)) == wanted and all(
            is_done(machine) and machine["spec"].get("version") == settings.kubernetes_version
            for machine in control_planes + workers
        )

    def _shown(self, machine: Object, host: Object | None) -> str:
        """Raises if kubeadm has failed on it."""
        phase = _phase(machine)
        if not host or phase == "Running":
            return phase
        if (progress := progress_of(self.assembly, host)).has_failed:
            name = host["metadata"]["name"]
            raise DevenvError(
                f"kubeadm has failed on {name}, the host of {name_of(machine)}:\n{progress.quoted()}",
                hint=kubeadm_advice(self.assembly, name, machine),
            )
        return f"{phase} ({progress.stage or f'host {shown_state(host)}'})"

    def _evidence(self) -> str:
        """Cluster API sums up what an object lacks in its conditions."""
        lines = [
            f"{item['kind']} {item['metadata']['name']}: {condition['message']}"
            for item in [*self._items("Cluster"), *self._items("Machine")]
            for condition in status_of(item).get("conditions", [])
            if condition["type"] in ("Available", "Ready", "Deleting") and condition.get("message")
        ]
        return "\n".join(lines[:MOST_EXPLAINED])


def _phase(machine: Object) -> str:
    return str(status_of(machine).get("phase", "Pending"))


def progress_of(assembly: Assembly, host: Object) -> Progress:
    """Of the system that a host has been given."""
    mac = host["spec"].get("bootMACAddress", "").lower()
    node = next((node for node in assembly.lab.nodes if node.mac.lower() == mac), None)
    return boot_progress.of_node(assembly.platform, node) if node and state_of(host) == "provisioned" else Progress()


def kubeadm_advice(assembly: Assembly, host: str, machine: Object | None) -> str:
    removal = "devenv deprovision cluster"
    if machine and "cluster" in assembly.context.pivot:  # It cannot remove itself, and cannot move with this Machine.
        place, name = machine["metadata"]["namespace"], machine["metadata"]["name"]
        removal = f"devenv exec -- kubectl delete --namespace {place} machines.{CORE} {name}"
    again = run_in_order([removal, "devenv provision cluster"])
    return f"Look for the cause with `devenv console {host}` or `devenv ssh {host}`, and mend it.\n{again}"
