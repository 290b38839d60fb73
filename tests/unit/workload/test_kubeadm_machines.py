"""The parts of `provision cluster` that only machines with a real Kubernetes need."""

import subprocess

import pytest

from devenv import config
from devenv.backends import tools
from devenv.config.areas.images import BUILT_KUBERNETES
from devenv.core import facts
from devenv.engine import runner
from devenv.engine.ledger import Ledger
from devenv.errors import DevenvError, UsageError
from devenv.labs import factory
from devenv.model.cluster_names import ClusterName
from devenv.workload.cluster import ClusterProvisioning
from devenv.workload.cni import Cni
from devenv.workload.images import NodeImage
from devenv.workload.own_clusters import OwnClusters
from devenv.workload.request import ClusterRequest, Wish

ROOMY = {"TARGET_NODE_MEMORY": 2048}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def assembly(tmp_path, cache):
    """Opens a lab that has not been built."""

    def open_site(**settings):
        sources = {"IMAGE_LOCATION": tmp_path, "DEVENV_CNI_SOURCE": tmp_path / "cni", "DEVENV_CONTROLLERS": "none"}
        variables = {"HOME": tmp_path, "DEVENV_CACHE_DIR": cache, **sources, **settings}
        environ = {name: str(value) for name, value in variables.items()}
        loaded = config.load(config.Request("test", None, {}, {}, environ, tmp_path))
        return factory.assemble(loaded.settings, Ledger(tmp_path / "state"))

    return open_site


def provisioning(lab):
    return ClusterProvisioning(lab, Wish(ClusterRequest(), OwnClusters(lab), lab.settings), {})


def changes(steps):
    return any(result.changed for result in runner.run(list(steps), lambda event: None))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "TARGET_NODE_MEMORY is 1024, and must be at least 2048"),
        (ROOMY | {"NODE_1_TARGET_NODE_VCPUS": 1}, "NODE_1_TARGET_NODE_VCPUS is 1, and must be at least 2"),
        (ROOMY | {"IMAGE_OS": "cirros"}, "has no kubeadm"),
        (ROOMY | {"CLUSTER_APIENDPOINT_IP": "fd55::f9"}, "POD_CIDR=.* must be IPv6"),
        (ROOMY | {"CONTROL_PLANE_MACHINE_COUNT": 2}, "odd number"),
        (ROOMY | {"MAX_SURGE_VALUE": 0}, "3 or more"),
        (ROOMY | {"WORKER_MACHINE_COUNT": 100}, "provisioning-pool has 100 addresses for 101 machines"),
    ],
)
def test_what_cannot_work_is_refused(assembly, settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        provisioning(assembly(DEVENV_AGENT="small", **settings)).steps()


def test_real_clusters_get_addresses_of_their_own(assembly):
    lab = assembly(DEVENV_AGENT="small", CLUSTER_NAME="third", **ROOMY)
    lab.ledger.set(facts.OWN_CLUSTERS, {"metal3/first": {"number": 0}, "b/second": {"number": 1}})
    pools = {one["metadata"]["name"]: one["spec"]["pools"] for one in provisioning(lab).objects()[:2]}
    assert pools["third-externalv4-pool"] == [{"start": "192.168.111.169", "end": "192.168.111.184"}]
    assert pools["third-provisioning-pool"] == [{"start": "172.22.0.169", "end": "172.22.0.184"}]
    lab.ledger.set(facts.OWN_CLUSTERS, {f"metal3/c{number}": {"number": number} for number in range(7)})
    with pytest.raises(UsageError, match="provisioning-pool has no addresses left for another cluster"):
        provisioning(lab).steps()


def test_a_real_cluster_takes_the_next_free_address_for_its_api_and_keeps_it(assembly):
    lab = assembly(CLUSTER_NAME="second")

    def address(**hosts):
        clusters = OwnClusters(lab)
        specs = {name: {"spec": {"controlPlaneEndpoint": {"host": host}}} for name, host in hosts.items()}
        clusters.live = {ClusterName("metal3", name): spec for name, spec in specs.items()}
        return Wish(ClusterRequest(), clusters, lab.settings).overrides().get("CLUSTER_APIENDPOINT_IP")

    assert address() is None
    assert address(first="192.168.111.249") == "192.168.111.248"
    lab.ledger.set(facts.OWN_CLUSTERS, {"metal3/second": {"number": 1}})
    assert address(second="192.168.111.248") == "192.168.111.248"


def test_a_node_image_that_cannot_be_had_offers_the_one_that_devenv_builds(assembly):
    with pytest.raises(DevenvError, match="does not exist") as failure:
        changes(NodeImage(assembly(IMAGE_NAME="gone.qcow2")).steps())
    assert "`devenv image build`" in failure.value.hint


def test_the_node_image_is_converted_served_and_summed(assembly, tmp_path):
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", tmp_path / "os.qcow2", "8M"], check=True)
    image = NodeImage(assembly(IMAGE_NAME="os.qcow2", IMAGE_CHECKSUM_TYPE="sha512"))
    assert changes(image.steps())
    assert image.served.url == "http://172.22.0.1/images/os-raw.img"
    assert image.path.read_bytes() == bytes(8 * 2**20)
    digest = subprocess.run(["sha512sum", image.path], capture_output=True, text=True).stdout.split()[0]
    assert (image.path.parent / image.served.checksum.rpartition("/")[2]).read_text().strip() == digest
    assert not changes(image.steps())
    with pytest.raises(UsageError, match=r"IMAGE_FORMAT is vmdk, but os\.qcow2 is qcow2"):
        changes(NodeImage(assembly(IMAGE_NAME="os.qcow2", IMAGE_FORMAT="vmdk")).steps())


ISOLATED = {"DEVENV_ISOLATED": "true", "IMAGE_LOCATION": "", "DEVENV_CNI_SOURCE": ""}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (ISOLATED, ("debian", "v1.34.3", "devenv")),
        (ISOLATED | {"DEVENV_ISOLATED": "false"}, ("centos", "v1.37.0", "calico")),
        (ISOLATED | {"DEVENV_ISOLATED": "false", "IMAGE_OS": "debian"}, ("debian", "v1.34.3", "devenv")),
        (ISOLATED | {"KUBERNETES_VERSION": "v1.35.1"}, ("centos", "v1.35.1", "calico")),
        (ISOLATED | {"IMAGE_LOCATION": "/images"}, ("centos", "v1.37.0", "calico")),
        (ISOLATED | {"DEVENV_CNI_SOURCE": "/cni.yaml"}, ("debian", "v1.34.3", "calico")),
    ],
)
def test_the_built_image_is_the_default_only_where_no_other_can_work(assembly, settings, expected):
    found = assembly(**settings).settings
    assert (found.image_os, found.kubernetes_version, found.cni_provider) == expected


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"IMAGE_OS": "debian", "KUBERNETES_VERSION": "v1.35.1"}, "the image that devenv builds has v1.34.3"),
        ({"IMAGE_OS": "debian", "IMAGE_NAME": "mine.qcow2"}, "needs IMAGE_LOCATION too"),
        ({"IMAGE_OS": "ubuntu", "CNI_PROVIDER": "devenv"}, "only the image of IMAGE_OS=debian has that plugin"),
    ],
)
def test_what_the_built_image_cannot_be_is_refused(assembly, settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        assembly(**ISOLATED | settings)


def test_the_built_images_version_is_that_of_its_programs():
    packages = tools.package_by_program(tools.OF_THE_NODE_IMAGE) | tools.package_by_program()
    assert {f"v{package.version}" for name, package in packages.items() if "kube" in name and name != "minikube"} == {
        BUILT_KUBERNETES
    }


def test_a_users_own_manifest_is_not_called_calico(assembly, tmp_path):
    assert Cni(assembly()).artifact.name == f"the manifest of the network plugin in {tmp_path}/cni"


def test_a_page_that_is_no_manifest_is_refused(assembly, tmp_path):
    (tmp_path / "cni").write_text("<html>Please log in</html>")
    with pytest.raises(DevenvError, match="is not a Kubernetes manifest"):
        Cni(assembly()).artifact.ensure()
