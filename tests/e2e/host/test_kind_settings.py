"""Kind labs with other settings than the defaults."""

import json

import pytest

from tests.support import published_train
from tests.support.host_labs import HostLab
from tests.support.labs import IPV6_ONLY, changed_steps, eventually, states
from tests.support.rig import public
from tests.support.rig.machine import ENGINES

pytestmark = pytest.mark.matrix

NODES = "172.22.0.2:6385/v1/nodes"
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5"


def served_certificate(lab):
    return lab.root("openssl s_client -connect 172.22.0.2:6385 </dev/null | openssl x509")


def test_ironics_settings_reach_it(lab):
    lab.file("/tmp/key.pub").write_text(f"{KEY} a comment\n")
    lab.set(SSH_PUB_KEY="/tmp/key.pub", IRONIC_KERNEL_PARAMS="console=ttyS0 mine=1", IRONIC_API_PORT=6385)
    lab.set(DHCP_HOSTS="52:00:00:00:00:01;52:00:00:00:00:02", DHCP_IGNORE="tag:!known")
    lab.up()
    script = lab.command("curl", "-sf", "http://172.22.0.2:6180/inspector.ipxe").stdout
    assert f'sshkey="{KEY}"' in script
    assert "mine=1" in script
    dnsmasq = lab.root("docker exec dnsmasq find /conf -name dnsmasq.conf -exec cat {} +").splitlines()
    assert {"dhcp-host=52:00:00:00:00:02", "dhcp-ignore=tag:!known"} <= set(dnsmasq)

    lab.file("certs/ironic.crt").unlink()
    assert changed_steps(lab.up()) == {"credentials", "ironic"}
    assert served_certificate(lab) == lab.file("certs/ironic.crt").read_text()

    lab.set(IRONIC_TLS_SETUP="false", IRONIC_USE_MARIADB="true")
    lab.up()
    assert lab.http_status(f"http://{NODES}") == 401
    query = 'mariadb -h127.0.0.1 -uironic -p"$MARIADB_PASSWORD" -Ne "select online from ironic.conductors"'
    assert lab.root(f"docker exec mariadb sh -c '{query}'").strip() == "1"

    lab.set(IRONIC_BASIC_AUTH="false", IRONIC_USE_MARIADB=None)
    lab.up()
    assert lab.http_status(f"http://{NODES}") == 200
    assert "mariadb" not in lab.containers()


def test_a_checkouts_dockerfile_is_built_and_the_checkout_only_read(lab):
    dockerfile = f"FROM {public.REGISTRY}/metal3-io/ironic:release-35.0\nARG IRONIC_SOURCE\n"
    lab.root("mkdir -p /tmp/ironic-image /tmp/ironic /tmp/mine/ironic_source; echo first >/tmp/ironic/word")
    lab.root("ln -s /tmp/mine /tmp/ironic-image/sources")
    lab.file("/tmp/ironic-image/Dockerfile").write_text(dockerfile + "COPY sources/$IRONIC_SOURCE/word /word\n")
    listing = "find /tmp/ironic-image /tmp/ironic /tmp/mine -printf '%p %T@\\n'"
    before = lab.root(listing)
    lab.set(IRONIC_FROM_SOURCE="true", IRONIC_SOURCE="/tmp/ironic", FORCE_REPO_UPDATE="true")
    lab.up("--until", "configure")
    assert lab.root("docker exec httpd-infra cat /word") == "first\n"
    assert lab.root(listing) == before
    assert changed_steps(lab.up("--until", "configure")) == set()

    lab.root("echo second >/tmp/ironic/word")
    assert "checkout has changed" in lab.run("status", "--json", status=None).stdout
    assert "checkout has changed" not in str(lab.up()["warnings"])
    assert lab.root("docker exec ironic cat /word") == "second\n"
    assert lab.json("env")["IRONIC_IMAGE"] == "192.168.111.1:5000/localimages/ironic-image:latest"
    tags = lab.command("curl", "-sf", "http://192.168.111.1:5000/v2/localimages/ironic-image/tags/list").stdout
    assert json.loads(tags)["tags"] == ["latest"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_lab_on_ipv6_alone(lab_machine, engine):
    with HostLab(lab_machine(engine), NUM_NODES=1, BMC_DRIVER="redfish", **IPV6_ONLY) as lab:
        before = lab.machine.snapshot()
        assert states(lab.up()) == {"node-0": "available"}
        assert ":" in lab.objects("service/kubernetes")["spec"]["clusterIP"]
        pod = ["--image=registry.devenv.internal/localimages/keepalived:main", "--restart=Never", "--command"]
        ironic = "https://[fd2e:6f44:5dd8:b856::2]:6385/v1/"
        lab.command("kubectl", "run", "probe", *pod, "--", "curl", "-gskf", ironic)
        lab.command("kubectl", "wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=400s", "pod/probe")
        assert changed_steps(lab.up()) == set()
        lab.run("down")
        assert lab.machine.snapshot() == before


@published_train.needs_programs
@pytest.mark.parametrize("cluster", ["kind", "minikube"])
def test_the_operator_drives_a_lab_on_ipv6_alone(lab, cluster):
    published_train.publish(lab.machine)
    if cluster == "minikube":
        lab.on_minikube()
    lab.set(NUM_NODES=1, DEVENV_CONTROLLERS="bmo", **published_train.SETTINGS, **IPV6_ONLY)
    assert states(lab.up()) == {"node-0": "available"}
    lab.set(IRONIC_TLS_SETUP="false")
    assert "operator" in changed_steps(lab.up())


def test_a_vm_takes_an_image_and_gives_it_back(lab):
    lab.set(NUM_NODES=1)
    lab.up()
    lab.run("provision", "host", "node-0")
    eventually(lambda: "DEVENV-CONFIG-DRIVE-READ" in lab.run("logs", "node-0").stdout, 600, pause=5)

    lab.set(IRONIC_KERNEL_PARAMS="console=ttyS0 changed=1")
    assert states(lab.up()) == {"node-0": "active"}, "Ironic's new container knows the node"
    lab.run("deprovision", "host", "node-0")
    assert states(lab.json("status")) == {"node-0": "available"}


def test_a_node_boots_from_virtual_media(lab):
    lab.set(NUM_NODES=1, BMC_DRIVER="redfish-virtualmedia")
    assert states(lab.up()) == {"node-0": "available"}


def test_a_node_boots_on_a_provisioning_network_behind_nat(lab):
    lab.set(NUM_NODES=1, ENABLE_NATED_PROVISIONING_NETWORK="true")
    before = lab.machine.snapshot()
    (node,) = lab.up()["nodes"]
    assert (node["state"], node["bmc"]) == ("available", "ipmi://172.23.23.1:6230")
    lab.run("down")
    assert lab.machine.snapshot() == before
