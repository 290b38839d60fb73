"""Things that happen to a host lab's machine."""

import re

import pytest

from tests.support.host_labs import HostLab
from tests.support.labs import changed_steps, states
from tests.support.rig import public
from tests.support.rig.machine import ENGINES, Machine

pytestmark = pytest.mark.matrix


@pytest.mark.parametrize("engine", ENGINES)
def test_after_a_reboot_up_restores_the_lab_with_its_data_and_no_network(engine):
    with Machine(f"rebooted-{engine}").start(engine) as machine, HostLab(machine, NUM_NODES=1) as lab:
        before = machine.snapshot()
        lab.up()
        lab.command("kubectl", "create", "configmap", "keepsake")
        disk = lab.file("pool/node_0.qcow2").stat().st_ino

        machine.reboot()
        assert not lab.json("status")["ready"]
        report = lab.up()
        assert (report["ready"], states(report)) == (True, {"node-0": "available"})
        assert "hosts" not in changed_steps(report), "Ironic still knows the node"
        assert lab.file("pool/node_0.qcow2").stat().st_ino == disk
        assert lab.objects("configmap", "keepsake")

        machine.reboot()
        lab.run("down")
        assert machine.snapshot() == before


def test_docker_would_give_kind_the_provisioning_subnet(lab):
    """Docker hands out its subnets in turn, so this is every machine's fifth lab."""
    lab.run("prepare")
    take_one = "docker network create spare; docker network inspect spare; docker network rm spare"
    assert any("172.21.0.0/16" in lab.root(take_one) for _ in range(40))
    assert lab.up()["ready"]
    assert "172.22." not in lab.root("docker network inspect kind")


def test_the_package_manager_gets_the_config_files_proxy_under_sudo():
    """The machine's file server plays a proxy that has nothing."""
    proxies = {"http_proxy": public.FILES_URL, "https_proxy": public.FILES_URL, "no_proxy": public.ADDRESS}
    with Machine("proxied").start() as machine, HostLab(machine, **proxies).as_a_user() as lab:
        lab.root("dpkg --remove --force-depends ipmitool; apt-get clean")
        assert "cannot install" in lab.run("prepare", status=1).stderr
        assert re.search(r'"(GET http://|CONNECT )', (machine.state / "logs/files.log").read_text())
