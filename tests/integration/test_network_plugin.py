"""A workload cluster's network plugin, installed in a real API server."""

import json
import tarfile

import yaml

from devenv import config
from devenv.engine import runner
from devenv.engine.ledger import Ledger
from devenv.engine.steps import Step
from devenv.labs import factory
from devenv.workload.cni import Cni
from tests.support.labs import NOWHERE
from tests.support.widgets import private_cache


def changes(steps):
    return any(result.changed for result in runner.run(list(steps), lambda event: None))


def daemon_set(container):
    labels = {"app": container["name"]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": container["name"], "namespace": "kube-system"}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec}


def install_plugin(lab, tmp_path, **settings):
    """The lab's own API server takes the place of a workload cluster's."""
    saved = json.loads(lab.ledger.read_text())["facts"]["settings"]
    saved |= {"DEVENV_CACHE_DIR": str(private_cache(tmp_path / "cache")), **settings}
    assembly = factory.assemble(config.restore(saved, {}), Ledger.read(lab.ledger.parent))
    plugin = Cni(assembly)
    changes(plugin.steps())
    installation = [Step("cni", "launch", lambda: plugin.ensure_installed(assembly.layout.kubeconfig))]
    assert changes(installation)
    assert not changes(installation)


def test_calico_gets_the_labs_networks_and_mirror(fake_lab, tmp_path, served):
    container = {"name": "calico-node", "image": "docker.io/calico/node:v3", "env": [{"name": "KEPT", "value": "1"}]}
    (tmp_path / "calico.yaml").write_text(yaml.safe_dump(daemon_set(container)))
    settings = {"DEVENV_CNI_SOURCE": f"{served}/calico.yaml", "POD_CIDR": "10.244.0.0/16", "DOCKER_HUB_PROXY": NOWHERE}
    install_plugin(fake_lab, tmp_path, **settings)
    (found,) = fake_lab.objects("-nkube-system", "daemonset", "calico-node")["spec"]["template"]["spec"]["containers"]
    assert found["image"] == f"{NOWHERE}/calico/node:v3"
    assert {entry["name"]: entry["value"] for entry in found["env"]} == {
        "KEPT": "1",
        "CALICO_IPV4POOL_CIDR": "10.244.0.0/16",
        "IP_AUTODETECTION_METHOD": "cidr=192.168.111.0/24",
    }


def test_ciliums_chart_is_rendered_by_helm(fake_lab, tmp_path):
    chart = tmp_path / "cilium"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: cilium, version: 1.0.0}")
    container = {"name": "cilium", "image": "agent", "args": ["--ipam={{ .Values.ipam.mode }}"]}
    (chart / "templates/agent.yaml").write_text(json.dumps(daemon_set(container)))
    with tarfile.open(tmp_path / "chart.tgz", "w:gz") as archive:
        archive.add(chart, "cilium")
    install_plugin(fake_lab, tmp_path, CNI_PROVIDER="cilium", DEVENV_CNI_SOURCE=str(tmp_path / "chart.tgz"))
    (found,) = fake_lab.objects("-nkube-system", "daemonset", "cilium")["spec"]["template"]["spec"]["containers"]
    assert found["args"] == ["--ipam=kubernetes"]
