"""etcd, kube-apiserver and kube-controller-manager as processes. Only the API server is reachable from outside."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from devenv.backends.certificates import KeyPair, ensure_authority, ensure_issued
from devenv.backends.commands import Argv
from devenv.backends.files import SECRET, File, as_yaml
from devenv.backends.kube import Kubernetes
from devenv.backends.libraries import IMPORTING
from devenv.backends.services import Service, Services
from devenv.backends.tools import Tool, tool
from devenv.components import prepare
from devenv.core import Part, Probe, Steps, Transport, facts
from devenv.core.parts import KUBERNETES_IS_READY
from devenv.engine import NotYetError, Step, Wait, Work
from devenv.labs.embedded.namespaces import API_SERVER_PORT, Namespaces
from devenv.model.layout import Layout

# Without credentials, since only the lab's own processes share this loopback.
ETCD = "http://127.0.0.1:2379"
TOOLS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
# There are no nodes and no pods, so most of the built-in controllers would have nothing to do.
CONTROLLERS = ("garbage-collector", "namespace", "serviceaccount", "clusterrole-aggregation")


def authority_of(layout: Layout) -> KeyPair:
    """The lab's CA for Kubernetes, its users and its webhooks."""
    return KeyPair.named(layout.certs / "kubernetes", "ca")


def client_credentials(pair: KeyPair) -> dict[str, str]:
    return {"client-certificate-data": _embedded(pair.certificate), "client-key-data": _embedded(pair.key)}


def _embedded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode() if path.exists() else ""


class EmbeddedKubernetes(Kubernetes):
    """With the admin's files, since importing the library that reads kubeconfigs would double the time of `status`."""

    def __init__(self, layout: Layout, kubeconfig: Path, port: Callable[[], int | None]) -> None:
        super().__init__(kubeconfig)
        self._port, self._authority = port, authority_of(layout)
        self._admin = KeyPair.named(self._authority.key.parent, "admin")
        self._pool: Any = None

    @property
    def server(self) -> str:
        if not (port := self._port()) or not self._admin.certificate.exists():
            raise NotYetError("the lab has not been launched")
        return f"https://127.0.0.1:{port}"

    def connection(self) -> tuple[Any, dict[str, str]]:
        with IMPORTING:
            import urllib3

            self._pool = self._pool or urllib3.PoolManager(
                maxsize=32,
                ca_certs=self._authority.certificate,
                cert_file=self._admin.certificate,
                key_file=self._admin.key,
            )
        return self._pool, {}


@dataclass
class ApiServer(Part, ABC):
    """A Kubernetes API on which the controllers can work. Its `port` is the same inside the lab and on the host."""

    transport: Transport
    services: Services
    namespaces: Namespaces

    @property
    @abstractmethod
    def kubernetes(self) -> Kubernetes: ...

    @property
    @abstractmethod
    def port(self) -> int: ...

    @property
    def webhook_host(self) -> str:
        """The address at which it reaches the lab's processes."""
        return "127.0.0.1"

    def kubeconfig(self, path: Path, user: dict[str, str]) -> File:
        """For the given credentials."""
        name = f"devenv-{self.lab.name}"
        context = {"cluster": name, "user": name, "namespace": self.settings.namespace}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": {"server": f"https://127.0.0.1:{self.port}", **self._trust()}}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": context}],
            "current-context": name,
        }
        return File(path, as_yaml(document), SECRET)

    def _trust(self) -> dict[str, str]:
        return {"certificate-authority-data": _embedded(authority_of(self.layout).certificate)}


class ControlPlane(ApiServer):
    prefix = ""  # Of its services' names.
    inner_port = API_SERVER_PORT
    etcd_prefix = ""

    @cached_property
    def kubernetes(self) -> Kubernetes:
        layout = self.layout
        return EmbeddedKubernetes(layout, layout.kubeconfig, lambda: self.ledger.get(facts.PORTS).get("kubernetes"))

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        return {name: tool(name, self.settings.devenv_cache_dir) for name in TOOLS}

    @property
    def port(self) -> int:
        return self.namespaces.ports["kubernetes"]

    def tools(self) -> Iterator[Tool]:
        yield from self._tools.values()

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step(Steps.TOOLS, [tool.artifact for tool in self.tools()], needs=())
        yield Step(Steps.KUBERNETES, "launch", self._kubernetes, (Steps.TOOLS, Steps.PORT_FORWARDER))

    def probes(self) -> Iterator[Probe]:
        transport = self.transport
        yield Probe("etcd", transport.answers(f"{ETCD}/version"), transport.through)
        yield self._probe(KUBERNETES_IS_READY if not self.context.pivot else "")

    def _probe(self, shown_by: str) -> Probe:
        answers = self.transport.answers(f"https://127.0.0.1:{self.inner_port}/")
        return Probe(f"{self.prefix}kube-apiserver", answers, self.transport.through, shown_by)

    def _pairs(self) -> Iterator[KeyPair]:
        """Those of the CA, the server, the admin and the service accounts' tokens."""
        names = "ca", "apiserver", "admin", "service-accounts"
        return map(partial(KeyPair.named, authority_of(self.layout).key.parent), names)

    def _kubernetes(self) -> Work:
        ca, server, admin, tokens = self._pairs()
        yield from self.services.ensure_running(self._etcd())
        yield from ensure_authority(ca, "Kubernetes CA")
        yield from ensure_issued(server, ca, "kube-apiserver", hosts=["127.0.0.1", "localhost"])
        yield from ensure_issued(admin, ca, "admin", group="system:masters")
        yield from ensure_issued(tokens, ca, "service-accounts")
        yield from self._ensure_api()

    def _ensure_api(self) -> Work:
        ca, server, admin, tokens = self._pairs()
        config = self.kubeconfig(self.kubernetes.kubeconfig, client_credentials(admin))
        yield from config.changes()
        yield from self.services.ensure_running(api := self._api_server(ca, server, tokens))
        yield Wait(self.services.wait, "etcd", "etcd", self._etcd_is_healthy)
        yield Wait(self.services.wait, api.name, "the Kubernetes API", self.kubernetes.is_ready)
        argv: Argv = [
            self._tools["kube-controller-manager"].path,
            f"--kubeconfig={config.path}",
            "--controllers=" + ",".join(f"{name}-controller" for name in CONTROLLERS),
            *("--secure-port=0", "--leader-elect=false"),
        ]
        manager = Service(f"{self.prefix}kube-controller-manager", argv, inputs=[config.text])
        yield from self.services.ensure_running(manager)

    def _etcd(self) -> Service:
        argv: Argv = [
            self._tools["etcd"].path,
            f"--data-dir={self.layout.services / 'etcd'}",
            *(f"--listen-client-urls={ETCD}", f"--advertise-client-urls={ETCD}"),
            "--listen-peer-urls=http://127.0.0.1:2380",
            # A cluster of one need not wait a second to elect itself.
            *("--heartbeat-interval=20", "--election-timeout=100"),
        ]
        return Service("etcd", argv)

    def _etcd_is_healthy(self) -> bool:
        return self.transport.ask("GET", f"{ETCD}/health").is_success

    def _api_server(self, ca: KeyPair, server: KeyPair, tokens: KeyPair) -> Service:
        flags = {
            "etcd-servers": ETCD,
            **({"etcd-prefix": self.etcd_prefix} if self.etcd_prefix else {}),
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.inner_port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": server.certificate,
            "tls-private-key-file": server.key,
            "client-ca-file": ca.certificate,
            "anonymous-auth": "false",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.96.0.0/16",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": tokens.key,
            "service-account-signing-key-file": tokens.key,
        }
        argv: Argv = [self._tools["kube-apiserver"].path, *(f"--{name}={value}" for name, value in flags.items())]
        env = {"GOGC": "200"}  # Much of its start would go into collecting garbage.
        return Service(f"{self.prefix}kube-apiserver", argv, env, inputs=[ca.pem, server.pem, tokens.pem])
