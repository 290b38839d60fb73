"""`provision cluster --from FILE --render`, with no lab."""

import pytest
import yaml

from devenv.errors import UsageError
from devenv.workflows.provision import cluster_objects
from devenv.workflows.target import Target
from devenv.workload.request import ClusterRequest
from tests.support.labs import CHECKOUT, Lab

CLASS = CHECKOUT / "docs/examples/cluster-class.yaml"
TEMPLATE = """\
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${CLUSTER_NAME}", namespace: elsewhere, labels: {owner: "${OWNER:=nobody}"}}
spec:
  clusterNetwork:
    pods: {cidrBlocks: ["${POD_CIDR}"]}
    services:
      cidrBlocks: ${SERVICE_CIDR:=["10.0.0.0/8"]}
---
---
apiVersion: v1
kind: List
items:
  - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlane
    metadata: {name: plane}
    spec:
      version: ${KUBERNETES_VERSION}
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: pool}, spec: {replicas: 7}}
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
    kind: Metal3Cluster
    metadata: {name: café}
    spec: {controlPlaneEndpoint: {host: 192.0.2.1, port: 6443}}
"""


@pytest.fixture
def render(tmp_path):
    def by_kind(content, variables=(), **asked):
        (file := tmp_path / "mine.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        environ = {"HOME": str(tmp_path), "NODES_PLATFORM": "fake", "DEVENV_ISOLATED": "true", **dict(variables)}
        request = ClusterRequest(**{"name": "mine", "templates": [file], **asked})
        return {item["kind"]: item for item in cluster_objects(Target("unbuilt", environ=environ), request)}

    return by_kind


def test_the_options_the_settings_and_the_users_variables_reach_a_template(render):
    found = render(TEMPLATE, {"OWNER": "me", "IP_STACK": "v4v6"}, namespace="b", control_planes=3, workers=2)
    assert list(found) == ["KubeadmControlPlane", "Metal3Cluster", "Cluster", "MachineDeployment"]
    assert {item["metadata"]["namespace"] for item in found.values()} == {"b"}
    cluster = found["Cluster"]
    assert (cluster["metadata"]["name"], cluster["metadata"]["labels"]["owner"]) == ("mine", "me")
    assert [len(network["cidrBlocks"]) for network in cluster["spec"]["clusterNetwork"].values()] == [2, 2]
    assert [found[kind]["spec"]["replicas"] for kind in ("KubeadmControlPlane", "MachineDeployment")] == [3, 2]
    assert render(TEMPLATE)["MachineDeployment"]["spec"]["replicas"] == 7


def test_only_fkas_replaces_the_templates_endpoint(render):
    fake, real = render(TEMPLATE), render(TEMPLATE, {"NODES_PLATFORM": "libvirt"})
    for kind in "Cluster", "Metal3Cluster":
        assert fake[kind]["spec"]["controlPlaneEndpoint"] == {"host": "127.0.0.1", "port": 20000}
    assert real["Metal3Cluster"]["spec"]["controlPlaneEndpoint"]["host"] == "192.0.2.1"


def test_a_class_that_comes_alone_gets_a_cluster(render):
    topology = render(CLASS.read_text(), {"KUBERNETES_VERSION": "1.35.1"}, workers=4)["Cluster"]["spec"]["topology"]
    assert topology == {
        "classRef": {"name": "by-role"},
        "version": "v1.35.1",
        "controlPlane": {"replicas": 1},
        "workers": {"machineDeployments": [{"class": "worker", "name": "workers", "replicas": 4}]},
        "variables": [{"name": "controlPlaneEndpoint", "value": {"host": "127.0.0.1", "port": 20000}}],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_from_windows_gives_the_same(render, encoding):
    assert render(TEMPLATE.replace("\n", "\r\n").encode(encoding)) == render(TEMPLATE)


@pytest.mark.parametrize(
    ("content", "asked", "complaint"),
    [
        ("", {}, "has no Cluster, and no ClusterClass"),
        ("a: [", {}, "mine.yaml is not valid YAML"),
        ("just words", {}, "document 1 of .*mine.yaml lacks an apiVersion"),
        (b"caf\xe9: 1", {}, "cannot read the template"),
        (TEMPLATE + "# ${A} ${B}", {}, "mine.yaml: the manifest needs a value for A, B"),
        (TEMPLATE.replace("${CLUSTER_NAME}", "other"), {}, "Cluster is named other, and not mine"),
        (f"{TEMPLATE}---\n{TEMPLATE}", {}, "has Cluster mine twice"),
        (TEMPLATE.partition("---")[0], {"workers": 1}, "has no workers, so it cannot have 1"),
        (TEMPLATE, {"templates": ["missing.yaml"]}, "cannot read the template .*missing.yaml: No such file"),
        (TEMPLATE, {"name": "My Cluster"}, "'My Cluster' cannot be a cluster's name"),
        (TEMPLATE, {"namespace": "a/b"}, "cannot be a cluster's namespace"),
        (TEMPLATE, {"workers": -1}, "-1 cannot be a cluster's workers"),
    ],
)
def test_a_mistake_is_named(render, content, asked, complaint):
    with pytest.raises(UsageError, match=complaint):
        render(content, **asked)


def test_the_options_reach_devenvs_own_template(tmp_path):
    arguments = "big", "--namespace", "b", "--control-planes", "3", "--workers", "0", "--render"
    objects = list(yaml.safe_load_all(Lab(tmp_path).run("provision", "cluster", *arguments).stdout))
    assert {item["metadata"]["namespace"] for item in objects} == {"b"}
    counted = [(item["metadata"]["name"], item["spec"]["replicas"]) for item in objects if "replicas" in item["spec"]]
    assert counted == [("big", 3), ("big", 0)]
