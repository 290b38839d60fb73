"""FKAS in a host lab: a pod of the management cluster, which devenv reaches through the API server's proxy."""

from devenv.backends.kube import KubernetesError, Object, reference
from devenv.engine import NotYetError, Wait, Work, wait_for
from devenv.workload.fkas import NAME, PORT, PROGRAMS, Fkas

SECONDS_TO_START = 900


class FkasPod(Fkas):
    """A bare pod, since one that a Deployment put in its place would have another address, and no clusters."""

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
        return str(self._containers()["fkas"]["containerID"])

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
