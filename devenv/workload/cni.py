"""The workload cluster's network plugin."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml

from devenv.backends import commands
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import download, shown
from devenv.backends.files import as_yaml, stamp
from devenv.backends.kube import Object
from devenv.backends.tools import tool
from devenv.components import prepare
from devenv.config import Settings
from devenv.core import Assembly, OnLab
from devenv.engine import Change, NotYetError, Step, Work, wait_for
from devenv.errors import DevenvError, InterruptError
from devenv.workload import own_cni

FETCHED = "cni-manifest"
MANIFEST = "manifest.yaml"
SECONDS_TO_APPLY = 900


class Cni(OnLab):
    """Its manifest is made before any machine is, so that a wrong source costs no time."""

    def __init__(self, assembly: Assembly) -> None:
        super().__init__(assembly)
        settings = assembly.settings
        provider, given = settings.cni_provider, settings.devenv_cni_source
        if provider == "devenv":
            self._name, text = "the node image's network plugin", as_yaml(*own_cni.objects(settings))
            inputs, build = [text], partial(_write, text)
        else:
            self._name = f"the network plugin in {shown(given)}" if given else provider
            local = Path((source := given or published_url(settings)).removeprefix("file://"))
            inputs = [provider, source, stamp(local) if local.is_file() else "", settings.docker_hub_proxy]
            inputs += map(str, (*settings.pod_cidr, settings.external_subnet_v4, settings.external_subnet_v6))
            build = partial(_build, settings, source)
        folder = settings.devenv_cache_dir / "manifests" / f"{provider}-{fingerprint(*inputs)}"
        self.artifact = Artifact(f"the manifest of {self._name}", folder, build)
        self._kubectl = tool("kubectl", settings.devenv_cache_dir)

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step(FETCHED, [self.artifact, self._kubectl.artifact], needs=())

    def ensure_installed(self, kubeconfig: Path) -> Work:
        cache = self.layout.services / "kubectl"
        argv: commands.Argv = [self._kubectl.path, f"--kubeconfig={kubeconfig}", f"--cache-dir={cache}"]
        manifest = f"--filename={self.artifact.path / MANIFEST}"
        apply = partial(self._succeeds, [*argv, "apply", "--server-side", "--force-conflicts", manifest])
        try:
            self._succeeds([*argv, "diff", "--server-side", "--force-conflicts", manifest])
        except NotYetError:
            # The API's address may be moving between machines, and a custom resource may have to wait for its CRD.
            insist = partial(wait_for, "the cluster to take the plugin", apply, timeout=SECONDS_TO_APPLY, interval=2)
            yield Change("create", self._name, insist)

    def _succeeds(self, argv: commands.Argv) -> bool:
        try:
            commands.run(argv, timeout=300)
        except InterruptError:
            raise
        except DevenvError as error:
            raise NotYetError(error.message) from error
        return True


def published_url(settings: Settings) -> str:
    if settings.cni_provider == "cilium":
        return f"https://helm.cilium.io/cilium-{settings.cilium_version.removeprefix('v')}.tgz"
    return f"https://raw.githubusercontent.com/projectcalico/calico/{settings.calico_version}/manifests/calico.yaml"


def _write(text: str, folder: Path) -> None:
    (folder / MANIFEST).write_text(text)


def _build(settings: Settings, source: str, folder: Path) -> None:
    fetched = folder / "source"
    download(source, fetched)
    is_calico = settings.cni_provider == "calico"
    text = fetched.read_text(errors="replace") if is_calico else _cilium(settings, fetched)
    try:
        objects = [item for item in yaml.safe_load_all(text) if item]
    except yaml.YAMLError:
        objects = []
    if not objects or not all(isinstance(item, dict) and "kind" in item for item in objects):
        raise DevenvError(f"{shown(source)} is not a Kubernetes manifest", hint="Check DEVENV_CNI_SOURCE.")
    for container in (container for item in objects for container in _containers(item)):
        if container["image"].startswith("docker.io/"):
            container["image"] = settings.docker_hub_proxy + container["image"].removeprefix("docker.io")
        if container["name"] == "calico-node":
            ours = _calico_variables(settings)
            theirs = [entry for entry in container.get("env", []) if entry["name"] not in ours]
            container["env"] = theirs + [{"name": name, "value": value} for name, value in ours.items()]
    if is_calico and 6 in _pods(settings):
        _assign_ipv6(objects, and_ipv4=4 in _pods(settings))
    _write(as_yaml(*objects), folder)


def _containers(item: Object) -> list[Object]:
    pod = item["spec"]["template"]["spec"] if item["kind"] in ("DaemonSet", "Deployment") else {}
    return [*pod.get("initContainers", []), *pod.get("containers", [])]


def _calico_variables(settings: Settings) -> dict[str, str]:
    """Left alone, Calico might take a node's provisioning address for its own."""
    pods, variables = _pods(settings), {"IP": "none", "CALICO_ROUTER_ID": "hash"}
    if 4 in pods:
        variables = {"CALICO_IPV4POOL_CIDR": pods[4], "IP_AUTODETECTION_METHOD": f"cidr={settings.external_subnet_v4}"}
    if 6 in pods:
        variables |= {
            "CALICO_IPV6POOL_CIDR": pods[6],
            "CALICO_IPV6POOL_NAT_OUTGOING": "true",
            "IP6_AUTODETECTION_METHOD": f"cidr={settings.external_subnet_v6}",
            "IP6": "autodetect",
            "FELIX_IPV6SUPPORT": "true",
        }
    return variables


def _pods(settings: Settings) -> dict[int, str]:
    return {network.version: str(network) for network in settings.pod_cidr}


def _assign_ipv6(objects: list[Object], *, and_ipv4: bool) -> None:
    """The plugin's configuration is a template of JSON, and so is changed as text."""
    ipam = '"type": "calico-ipam"'
    for data in (item["data"] for item in objects if "cni_network_config" in item.get("data", {})):
        families = f'{ipam}, "assign_ipv4": "{str(and_ipv4).lower()}", "assign_ipv6": "true"'
        data["cni_network_config"] = data["cni_network_config"].replace(ipam, families)


def _cilium(settings: Settings, chart: Path) -> str:
    helm = tool("helm", settings.devenv_cache_dir).ensure()
    values = {
        # Cluster API has kubeadm give each node its part of POD_CIDR.
        "ipam": {"mode": "kubernetes"},
        "ipv4": {"enabled": 4 in _pods(settings)},
        "ipv6": {"enabled": 6 in _pods(settings)},
        "underlayProtocol": f"ipv{settings.pod_cidr[0].version}",
        "operator": {"replicas": 1},
        # Hubble's keys would be made now, and lie in the cache that all labs share.
        "hubble": {"enabled": False},
    }
    options = ["--namespace=kube-system", f"--kube-version={settings.kubernetes_version}", "--values=-"]
    return commands.run([helm, "template", "cilium", chart, *options], stdin=as_yaml(values))
