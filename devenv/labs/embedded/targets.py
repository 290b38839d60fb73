"""The API servers to which an embedded lab's controllers can pivot."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from devenv.backends.files import ensure_absent
from devenv.backends.kube import Kubernetes
from devenv.backends.kubeconfig import Kubeconfig
from devenv.backends.tools import Tool
from devenv.components.workload_target import ensure_answering
from devenv.core import Platform, Probe, Steps
from devenv.core.parts import KUBERNETES_IS_READY
from devenv.core.transport import HostTransport
from devenv.engine import A_DAY, NotYetError, Step, Work
from devenv.labs.embedded.control_plane import ApiServer, ControlPlane, EmbeddedKubernetes
from devenv.labs.embedded.forwarding import Forward
from devenv.labs.embedded.namespaces import API_SERVER_PORT


class SecondControlPlane(ControlPlane):
    """It shares the first one's keys and its etcd, so that a snapshot holds both."""

    prefix, inner_port, etcd_prefix = "target-", API_SERVER_PORT + 1, "/target"

    @cached_property
    def _forward(self) -> Forward:
        return Forward(self.context, self.services, "target")

    @cached_property
    def kubernetes(self) -> Kubernetes:
        return EmbeddedKubernetes(self.layout, self.layout.target_kubeconfig, lambda: self._forward.last_port)

    @property
    def port(self) -> int:
        return self._forward.port

    def tools(self) -> Iterator[Tool]:
        yield from ()

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.TARGET, "launch", self._work, (Steps.KUBERNETES,))

    def probes(self) -> Iterator[Probe]:
        yield (api := self._probe(KUBERNETES_IS_READY))
        answers = HostTransport().answers(f"https://127.0.0.1:{self._forward.last_port}/")
        yield Probe(self._forward.service, answers, (api.service,), KUBERNETES_IS_READY)

    def ensure_removed(self) -> Work:
        """Its data stays in etcd, which spares the next pivot the CRDs."""
        doomed = [f"{self.prefix}{name}" for name in ("kube-controller-manager", "kube-apiserver")]
        yield from self.services.ensure_killed(doomed)
        yield from self._forward.ensure_removed()
        yield from ensure_absent([self.layout.target_kubeconfig])

    def _work(self) -> Work:
        yield from self._forward.ensure_running("127.0.0.1", self.inner_port)
        yield from self._ensure_api()


class _Forwarded(Kubernetes):
    """A kubeconfig from a snapshot names the port of the lab that saved it, until a step has rewritten it."""

    def __init__(self, kubeconfig: Path, forward: Forward) -> None:
        super().__init__(kubeconfig)
        self._forward = forward

    @property
    def server(self) -> str:
        if not (port := self._forward.last_port):
            raise NotYetError("the lab does not forward the workload cluster's port yet")
        return f"https://127.0.0.1:{port}"


@dataclass
class WorkloadApiServer(ApiServer):
    platform: Platform
    forward: Forward

    @cached_property
    def kubernetes(self) -> Kubernetes:
        return _Forwarded(self.layout.workload_kubeconfig(self.context.pivot["cluster"]), self.forward)

    @property
    def port(self) -> int:
        return self.forward.port

    @property
    def webhook_host(self) -> str:
        return str(self.lab.external_subnets[0].gateway)

    def steps(self) -> Iterator[Step]:
        def work() -> Work:
            return ensure_answering(self.context, self.platform, self.kubernetes)

        yield Step(Steps.TARGET, "launch", work, (Steps.WORKLOAD_ACCESS, Steps.BMCS, Steps.VLANS), A_DAY)

    def _trust(self) -> dict[str, str]:
        clusters = Kubeconfig(self.kubernetes.kubeconfig).read()["clusters"]
        return {key: value for entry in clusters[:1] for key, value in entry["cluster"].items() if key != "server"}
