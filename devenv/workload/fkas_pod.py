"""FKAS in a host lab: a pod of the management cluster, which devenv reaches through the API server's proxy."""

from devenv.backends.kube import MERGE_PATCH, KubernetesError, Object, reference
from devenv.engine import NotYetError, Wait, Work, wait_for
from devenv.errors import UsageError
from devenv.model.cluster_names import ClusterName
from devenv.workload.fkas import NAME, PORT, PROGRAMS, Fkas
from devenv.workload.own_clusters import CAPI

SECONDS_TO_START = 900


class FkasPod(Fkas):
    """A bare pod, since one that a Deployment put in its place would have another address, and no clusters."""

    def validate(self, cluster: ClusterName) -> None:
        if self._is_spoilt_for(cluster) and any(map(self.serves, self._whole(CAPI, "Cluster"))):
            raise UsageError(
                f"FKAS cannot forget the earlier cluster {cluster.name}, and a new pod would lose the other clusters",
                hint="Use another name, or deprovision the other clusters first.",
            )

    def ask_cluster(self, port: int, method: str, path: str, body: Object | None = None) -> Object:
        proxy = f"{self.kubernetes.path('v1', 'Pod', self.settings.namespace)}/https:{NAME}:{port}/proxy"
        # FKAS tells its clusters apart by the port in this header, which the proxy passes on.
        headers = {"Host": f"{NAME}:{port}"} | (MERGE_PATCH if body else {})
        return dict(self.kubernetes.request(method, proxy + path, body, headers))

    def _ensure_running(self) -> Work:
        address = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
        common = {"image": self.settings.fkas_image, "imagePullPolicy": "IfNotPresent", "env": [address]}
        containers = [{"name": name, "command": [f"/{program}"], **common} for name, program in PROGRAMS.items()]
        spec = {"serviceAccountName": NAME, "containers": containers, "terminationGracePeriodSeconds": 1}
        yield from self.kubernetes.ensure_applied(
            [reference("v1", "Pod", NAME, self.settings.namespace) | {"spec": spec}]
        )
        yield Wait(wait_for, f"the pod {NAME}", self._answers, timeout=SECONDS_TO_START, interval=1)

    def _ensure_stopped(self) -> Work:
        if pod := self._pod():
            yield self.kubernetes.deletion(pod)
            yield Wait(wait_for, f"the pod {NAME} to go", lambda: not self._pod(), timeout=120)

    def _instance(self) -> str:
        return str(self._containers().get("fkas", {}).get("containerID"))

    def _send(self, method: str, path: str, body: Object) -> Object:
        return dict(self.kubernetes.request(method, self._proxy + path, body))

    @property
    def _proxy(self) -> str:
        return f"{self.kubernetes.path('v1', 'Pod', self.settings.namespace)}/{NAME}:{PORT}/proxy"

    def _pod(self) -> Object | None:
        return self.kubernetes.get("v1", "Pod", NAME, self.settings.namespace)

    def _containers(self) -> dict[str, Object]:
        return {one["name"]: one for one in (self._pod() or {}).get("status", {}).get("containerStatuses", [])}

    def _answers(self) -> bool:
        for container in self._containers().values():
            if waiting := container["state"].get("waiting"):
                raise NotYetError(f"{waiting.get('reason')} {waiting.get('message', '')}".strip())
        try:
            self.kubernetes.request("GET", f"{self._proxy}/register")
        except KubernetesError as error:
            return error.status == 405  # FKAS's own answer to anything but a POST.
        return False
