"""Following a cluster's machines on their way up, and its hosts on their way back."""

from collections.abc import Callable, Mapping

from devenv.backends.kube import Object, by_name, is_true, labels_of, name_of, status_of
from devenv.components.enrollment.host_status import is_free, shown_state, state_of
from devenv.components.enrollment.placement import hosts_in
from devenv.core import Assembly, OnLab
from devenv.core.conditions import run_in_order
from devenv.engine import scope, wait_for
from devenv.errors import DevenvError
from devenv.model.cluster_names import ClusterName
from devenv.model.workload import CLUSTER_LABEL
from devenv.model.workload_dialects import CORE
from devenv.workload import boot_progress
from devenv.workload.boot_progress import Progress
from devenv.workload.free_hosts import Shortage
from devenv.workload.own_clusters import CAPI
from devenv.workload.rollout import Rollout
from devenv.workload.watching import HostWatch, despite_restarts, require_up
from devenv.workload.writer import SECONDS_FOR_A_HOST, seconds_between_looks

HOSTS_AT_ONCE = 20
MOST_EXPLAINED = 5


class Machines(OnLab):
    """Made before the cluster is changed, so that it knows the hosts' old errors from new ones."""

    def __init__(self, assembly: Assembly, cluster: ClusterName) -> None:
        super().__init__(assembly)
        self._cluster = cluster
        self._before = self._hosts()
        self._watch = HostWatch(assembly, self._before.values())
        self._shortage = Shortage(assembly, cluster)

    def hosts(self) -> list[Object]:
        """Those that the cluster had when this object was made."""
        return list(self._consumed(self._before, self.items("Machine")).values())

    def items(self, kind: str) -> list[Object]:
        return self.kubernetes.items(
            CAPI, kind, self._cluster.namespace, labelled=f"{CLUSTER_LABEL}={self._cluster.name}"
        )

    def wait_until_running(self, rollout: Rollout) -> None:
        self._wait("the machines to run", lambda: self._all_are(rollout, lambda one: _phase(one) == "Running"))

    def wait_until_ready(self, rollout: Rollout) -> None:
        self._wait("the nodes to be ready", lambda: self._all_are(rollout, lambda one: is_true(one, "NodeReady")))

    def wait_until_gone(self, hosts: list[str], nudge: Callable[[object], None]) -> None:
        """`hosts` are those that must come back. `nudge` is told of their states at each look."""
        namespace, name = self._cluster
        watch = HostWatch(self.assembly, self._before.values(), self._cluster.command("deprovision", self.settings))

        def is_gone() -> bool:
            # Another cluster may have taken a host at once.
            found = {key: one for key, one in self._hosts().items() if labels_of(one).get(CLUSTER_LABEL, name) == name}
            mine = {key: found[key] for key in hosts if key in found}
            scope.states({key: shown_state(host) for key, host in mine.items()})
            watch.look(list(mine.values()))
            nudge([shown_state(host) for host in mine.values()])
            return all(map(is_free, mine.values())) and not self.kubernetes.get(CAPI, "Cluster", name, namespace)

        self._wait(f"the cluster {name} to go", is_gone)

    def _wait(self, fact: str, probe: Callable[[], bool]) -> None:
        def look() -> bool:
            require_up(self.assembly)
            return despite_restarts(probe)

        # A rolling upgrade replaces one Machine after another.
        rounds = self.settings.control_plane_machine_count + 1 + len(self.lab.nodes) // HOSTS_AT_ONCE
        timeout, interval = SECONDS_FOR_A_HOST * (rounds + len(self.hosts())), seconds_between_looks(self.assembly)
        wait_for(fact, look, timeout=timeout, interval=interval, evidence=self._evidence)

    def _hosts(self) -> dict[str, Object]:
        return by_name(hosts_in(self.kubernetes, self._cluster.namespace))

    def _consumed(self, hosts: Mapping[str, Object], machines: list[Object]) -> dict[str, Object]:
        """The host of each machine that has one, by the machine's name."""
        consumers = {host["spec"].get("consumerRef", {}).get("name"): host for host in hosts.values()}
        parts = {machine["metadata"]["name"]: machine["spec"]["infrastructureRef"]["name"] for machine in machines}
        return {name: consumers[part] for name, part in parts.items() if part in consumers}

    def _all_are(self, rollout: Rollout, is_done: Callable[[Object], bool]) -> bool:
        cluster, machines = rollout.cluster(), self.items("Machine")
        hosts = self._consumed(nearby := self._hosts(), machines)
        scope.states({m["metadata"]["name"]: self._shown(m, hosts.get(m["metadata"]["name"])) for m in machines})
        self._watch.look(list(hosts.values()))
        self._shortage.look(
            (one for one in machines if one["metadata"]["name"] not in hosts), machines, nearby.values()
        )
        if not all(map(is_done, machines)):
            return False
        rollout.require_done(cluster, machines, hosts)
        return True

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
        cluster = self.kubernetes.get(CAPI, "Cluster", self._cluster.name, self._cluster.namespace)
        lines = [
            f"{item['kind']} {item['metadata']['name']}: {condition['message']}"
            for item in filter(None, [cluster, *self.items("Machine")])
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
    settings = assembly.settings
    cluster = ClusterName(settings.namespace, settings.cluster_name)
    if machine:
        cluster = ClusterName(machine["metadata"]["namespace"], machine["spec"]["clusterName"])
    removal = cluster.command("deprovision", settings)
    if machine and assembly.context.pivot.get("cluster") == cluster.stem(settings):
        # It cannot remove itself, and cannot move with this Machine.
        place, name = machine["metadata"]["namespace"], machine["metadata"]["name"]
        removal = f"devenv exec -- kubectl delete --namespace {place} machines.{CORE} {name}"
    again = run_in_order([removal, cluster.command("provision", settings)])
    return f"Look for the cause with `devenv console {host}` or `devenv ssh {host}`, and mend it.\n{again}"
