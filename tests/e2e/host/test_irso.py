"""The real Ironic Standalone Operator."""

from tests.support import published_train
from tests.support.labs import changed_steps, eventually, states
from tests.support.rig import public

PLACE = "-n", "baremetal-operator-system"


def with_the_operator(lab, **settings):
    published_train.publish(lab.machine)
    lab.set(USE_IRSO="true", NUM_NODES=1, **published_train.SETTINGS, **settings)


@published_train.needs_programs
def test_on_kind_a_host_becomes_available_through_it(lab):
    with_the_operator(lab, DEVENV_CONTROLLERS="bmo", DHCP_HOSTS="52:00:00:00:00:01", IRONIC_USE_MARIADB="true")
    before = lab.machine.snapshot()
    assert states(lab.up()) == {"node-0": "available"}
    assert lab.objects("ironic/ironic", *PLACE)["status"]["installedVersion"] == "35.0"
    assert "ironic" not in lab.containers()
    query = 'mariadb -h172.22.0.1 -uironic -p"$MARIADB_PASSWORD" -Ne "select name from ironic.nodes"'
    assert lab.root(f"docker exec mariadb sh -c '{query}'").strip() == "metal3~node-0"
    assert changed_steps(lab.up()) == set()

    lab.set(IRONIC_KEEPALIVED_IMAGE=f"{public.REGISTRY}/library/busybox", IRONIC_ROLLOUT_WAIT=1)
    errors = lab.run("up", status=1).stderr
    assert "for the Ironic resource to be Ready: its conditions are Ready=False" in errors
    assert "Waiting for 172.22.0.2" in errors.partition("The container httpd:")[2]
    lab.run("down")
    assert lab.machine.snapshot() == before


@published_train.needs_programs
def test_ironic_keeps_its_nodes_when_its_container_restarts(lab):
    def restarts():
        (pod,) = lab.objects("pods", *PLACE)["items"]
        return next(one["restartCount"] for one in pod["status"]["containerStatuses"] if one["name"] == "ironic")

    with_the_operator(lab, NODES_PLATFORM="fake")
    lab.up()
    before = restarts()
    lab.command("kubectl", "exec", *PLACE, "deployment/ironic-service", "-cironic", "--", "sh", "-c", "kill 1")
    eventually(lambda: restarts() > before, 300, pause=2)
    assert changed_steps(lab.up()) == set()


@published_train.needs_programs
def test_on_minikube_it_serves_the_built_firmware(lab):
    with_the_operator(lab.on_minikube().with_ipxe_source(), NODES_PLATFORM="fake", IPXE_ENABLE_TLS="true")
    assert states(lab.up()) == {"node-0": "available"}
    firmware = "https://172.22.0.2:8084/custom-ipxe/snponly-x86_64.efi"
    served = lab.command("curl", "-sf", "--cacert", "/opt/metal3-dev-env/certs/ipxe-ca.pem", firmware).stdout
    assert served.endswith("built-for-this-test\n")
