"""What is not the lab's is refused before anything changes."""

import pytest

from tests.host.labs import HostLab
from tests.host.rig import public

BUSYBOX = f"{public.REGISTRY}/library/busybox"
DOMAIN = "<domain type='qemu'><name>node_0</name><memory>65536</memory><os><type>hvm</type></os></domain>"
INTERFACE = "ip link add uplink0 up type veth peer name uplink1; ip link set uplink1 up"
CASES = {
    "a container": (f"docker create --name=ironic {BUSYBOX}", "docker rm ironic", {}, "ironic exists and was not made"),
    "a kind cluster": (
        f"docker create --name=kind-control-plane {BUSYBOX}",
        "docker rm kind-control-plane",
        {},
        "a kind cluster named kind exists",
    ),
    "a domain": (f'echo "{DOMAIN}" | virsh define /dev/stdin', "virsh undefine node_0", {"NUM_NODES": 1}, "node_0"),
    "a bridge": ("ip link add provisioning type bridge", "ip link del provisioning", {}, "link named provisioning"),
    "a subnet": (
        f"{INTERFACE}; ip address add 172.22.0.77/24 dev uplink0",
        "ip link del uplink0",
        {},
        "172.22.0.0/24 in use on uplink0",
    ),
    "the default route": (
        f"{INTERFACE}; ip address add 10.9.0.2/24 dev uplink0; ip route add default via 10.9.0.1",
        "ip link del uplink0",
        {"PRO_IF": "uplink0"},
        "uplink0 carries this host's default route",
    ),
    "a port": (
        f"docker run --detach --name=web --net=host {BUSYBOX} httpd -f\n"
        "curl -so/dev/null --retry 9 --retry-connrefused localhost",
        "docker rm --force web",
        {},
        "tcp port 80 held by httpd",
    ),
    "a missing socket": ("", "", {"DOCKER_HOST": "unix:///tmp/absent.sock"}, "no socket at /tmp/absent.sock"),
    "a missing interface": ("", "", {"INT_IF": "absent0"}, "INT_IF is absent0"),
    "a missing bridge": ("", "", {"MANAGE_PRO_BRIDGE": "n"}, "MANAGE_PRO_BRIDGE=n, but the host has no link"),
    "a missing Dockerfile": ("", "", {"VBMC_LOCAL_IMAGE": "/tmp"}, "there is no /tmp/Dockerfile"),
    "another kind": ("", "", {"KIND_VERSION": "v0.1.0"}, "kind 0.1.0"),
    "a user's libvirt": ("", "", {"LIBVIRT_DEFAULT_URI": "qemu:///session"}, "system daemon"),
}


@pytest.mark.parametrize(("arrange", "tidy", "settings", "message"), CASES.values(), ids=CASES)
def test_up_refuses(lab_machine, arrange, tidy, settings, message):
    lab = HostLab(lab_machine("docker"), **{"NUM_NODES": 0, **settings})
    lab.root(arrange)
    try:
        before = lab.machine.snapshot()
        refusal = lab.run("up", status=None)
        assert refusal.returncode != 0
        assert message in refusal.stderr
        assert lab.machine.snapshot() == before
        assert not lab.file(".").exists()
    finally:
        lab.root(tidy)
