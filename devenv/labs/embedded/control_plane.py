"""etcd, kube-apiserver and kube-controller-manager as processes. Only the API server is reachable from outside."""

import base64
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends.commands import Argv
from devenv.backends.files import SECRET, File, as_yaml
from devenv.backends.services import Service
from devenv.engine.steps import Confirm, Step, Work
from devenv.phases.embedded.namespaces import API_SERVER_PORT

if TYPE_CHECKING:
    from devenv.backends.certificates import KeyPair
    from devenv.phases.embedded.site import EmbeddedSite

# Without credentials, since only the lab's own processes share this loopback.
ETCD = "http://127.0.0.1:2379"
# There are no nodes and no pods, so most of the built-in controllers would have nothing to do.
CONTROLLERS = ("garbage-collector", "namespace", "serviceaccount", "clusterrole-aggregation")


def steps(site: "EmbeddedSite") -> Iterator[Step]:
    yield Step("kubernetes", "launch", partial(_kubernetes, site), ("tools", "gateway"))


def authority_of(site: "EmbeddedSite") -> "KeyPair":
    """The lab's CA for Kubernetes, its users and its webhooks."""
    from devenv.backends.certificates import KeyPair

    return KeyPair.named(site.layout.certs / "kubernetes", "ca")


def kubeconfig(site: "EmbeddedSite", path: Path, user: dict[str, str]) -> File:
    """For the given credentials. It works inside the lab and on the host."""
    name = f"devenv-{site.lab.name}"
    cluster = {
        "server": f"https://127.0.0.1:{site.ports['kubernetes']}",
        "certificate-authority-data": _embedded(authority_of(site).certificate),
    }
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": site.settings.namespace}}],
        "current-context": name,
    }
    return File(path, as_yaml(document), SECRET)


def client_credentials(pair: "KeyPair") -> dict[str, str]:
    return {"client-certificate-data": _embedded(pair.certificate), "client-key-data": _embedded(pair.key)}


def _embedded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode() if path.exists() else ""


def _kubernetes(site: "EmbeddedSite") -> Work:
    from devenv.backends.certificates import KeyPair, authority, issued

    ca = authority_of(site)
    server, admin, tokens = (KeyPair.named(ca.key.parent, name) for name in ("apiserver", "admin", "service-accounts"))
    yield from site.services.running(_etcd(site))
    yield from authority(ca, "Kubernetes CA")
    yield from issued(server, ca, "kube-apiserver", hosts=["127.0.0.1", "localhost"])
    yield from issued(admin, ca, "admin", group="system:masters")
    yield from issued(tokens, ca, "service-accounts")
    config = kubeconfig(site, site.kubeconfig, client_credentials(admin))
    yield from config.changes()
    yield from site.services.running(_api_server(site, ca, server, tokens))
    yield Confirm(partial(site.services.wait, "etcd", "etcd", partial(_etcd_is_healthy, site)))
    yield Confirm(partial(site.services.wait, "kube-apiserver", "the Kubernetes API", site.kubernetes.is_ready))
    manager: Argv = [
        site.tools["kube-controller-manager"].path,
        f"--kubeconfig={config.path}",
        "--controllers=" + ",".join(f"{name}-controller" for name in CONTROLLERS),
        *("--secure-port=0", "--leader-elect=false"),
    ]
    yield from site.services.running(Service("kube-controller-manager", manager, inputs=[config.text]))


def _etcd(site: "EmbeddedSite") -> Service:
    argv: Argv = [
        site.tools["etcd"].path,
        f"--data-dir={site.layout.services / 'etcd'}",
        *(f"--listen-client-urls={ETCD}", f"--advertise-client-urls={ETCD}"),
        "--listen-peer-urls=http://127.0.0.1:2380",
        # A cluster of one need not wait a second to elect itself.
        *("--heartbeat-interval=20", "--election-timeout=100"),
    ]
    return Service("etcd", argv)


def _etcd_is_healthy(site: "EmbeddedSite") -> bool:
    with site.http(ETCD) as client:
        return client.get("/health").is_success


def _api_server(site: "EmbeddedSite", ca: "KeyPair", server: "KeyPair", tokens: "KeyPair") -> Service:
    flags = {
        "etcd-servers": ETCD,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": API_SERVER_PORT,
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
    argv: Argv = [site.tools["kube-apiserver"].path, *(f"--{name}={value}" for name, value in flags.items())]
    return Service("kube-apiserver", argv, inputs=[ca.pem, server.pem, tokens.pem])
