"""Labs on minikube, with Ironic as a Deployment."""

import pytest

from tests.support.labs import changed_steps, states

DOMAIN = "<domain type='qemu'><name>minikube</name><memory>65536</memory><os><type>hvm</type></os></domain>"
# The lab's own code, on a domain that stands in for minikube's, since its system cannot be downloaded here.
CLUSTER = """
from devenv.labs.host.clusters.base import Cluster
from devenv.workflows import load
from devenv.workflows.target import Target
cluster = next(part for part in load.wanted(Target("default"))[0].parts if isinstance(part, Cluster))
"""


def test_minikube_accepts_the_kvm2_arguments_and_its_domain_gets_both_networks(lab):
    lab.run("configure")
    lab.set(BOOTSTRAP_CLUSTER="minikube")
    arguments = lab.command("python", "-c", f"{CLUSTER}print(*cluster.arguments)").stdout.split()
    assert "--driver=kvm2" in arguments
    dry_run = "env", "MINIKUBE_HOME=/tmp/dry", "MINIKUBE_WANTUPDATENOTIFICATION=false", "minikube", "start", "--dry-run"
    said = lab.command(*dry_run, "--kubernetes-version=v1.34.3", *arguments).stdout
    assert "Using the kvm2 driver" in said
    assert "dry-run validation complete" in said

    lab.root(f'echo "{DOMAIN}" | virsh define /dev/stdin')
    try:
        assert (
            "a minikube cluster exists" in lab.command("python", "-c", f"{CLUSTER}cluster.validate()", status=1).stderr
        )
        lab.command("python", "-c", f"{CLUSTER}cluster.attach(); cluster.attach()")
        lab.root("virsh start minikube")
        nics = [line.split() for line in lab.root("virsh --quiet domiflist minikube").splitlines() if line]
        assert [(nic[2], nic[3]) for nic in nics] == [("provisioning", "virtio"), ("external", "virtio")]
        assert {f"{nic[0]} {nic[2]}" for nic in nics} < set(lab.machine.snapshot()["links"])
    finally:
        lab.root("virsh destroy minikube || true; virsh undefine minikube")


@pytest.mark.matrix
def test_a_vm_becomes_available_and_the_lab_goes_down(lab):
    lab.on_minikube().with_ipxe_source().set(NUM_NODES=1)
    before = lab.machine.snapshot()
    assert states(lab.up()) == {"node-0": "available"}
    assert lab.containers() == {"minikube", "registry", "httpd-infra", "vbmc", "sushy-tools"}
    deployment = lab.objects("deployment/baremetal-operator-ironic", "-n", "baremetal-operator-system")
    assert "keepalived" in [container["name"] for container in deployment["spec"]["template"]["spec"]["containers"]]
    addresses = lab.command("minikube", "ssh", "--", "ip -brief address show ironicendpoint").stdout
    assert {"172.22.0.9/24", "172.22.0.2/32"} < set(addresses.split())
    assert "sent /shared/tftpboot/snponly-x86_64.efi" in lab.run("logs", "dnsmasq").stdout
    assert changed_steps(lab.up()) == set()
    lab.command("minikube", "stop")
    assert "hosts" not in changed_steps(lab.up()), "Ironic still knows the node"
    lab.run("down")
    assert lab.machine.snapshot() == before
    assert not lab.file("/root/.minikube/profiles/minikube").exists()


@pytest.mark.matrix
def test_ironics_settings_reach_it_over_ipv6_and_a_stopped_node_comes_back(lab):
    lab.on_minikube().set(IP_STACK="v4v6", BARE_METAL_PROVISIONER_SUBNET_IPV6_ONLY="true", NODES_PLATFORM="fake")
    lab.set(NUM_NODES=1, IRONIC_TLS_SETUP="false", IRONIC_USE_MARIADB="true", IRONIC_KERNEL_PARAMS="mine=$(HTTP_PORT)")
    assert states(lab.up()) == {"node-0": "available"}
    ironic = "http://[fd2e:6f44:5dd8:b856::2]"
    assert lab.http_status(f"{ironic}:6385/v1/nodes") == 401
    assert "mine=$(HTTP_PORT)" in lab.command("curl", "-gsf", f"{ironic}:6180/inspector.ipxe").stdout
    assert "fd55::9/64" in lab.command("minikube", "ssh", "--", "ip address").stdout

    lab.command("minikube", "stop")
    assert not lab.json("status")["ready"]
    lab.set(IRONIC_BASIC_AUTH="false")
    assert changed_steps(lab.up()) & {"kubernetes", "cluster", "ironic", "hosts"} == {"kubernetes", "cluster", "ironic"}
    assert lab.http_status(f"{ironic}:6385/v1/nodes") == 200
