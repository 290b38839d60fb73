"""What is not the lab's is refused before anything changes."""

import re

import pytest

from tests.support.host_labs import HostLab
from tests.support.rig import public

BUSYBOX = f"{public.REGISTRY}/library/busybox"
DOMAIN = "<domain type='qemu'><name>node_0</name><memory>65536</memory><os><type>hvm</type></os></domain>"
INTERFACE = "ip link add uplink0 up type veth peer name uplink1; ip link set uplink1 up"
HOLD_UDP = 'import socket, time; (s := socket.socket(type=socket.SOCK_DGRAM)).bind(("", 6230)); time.sleep(600)'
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
    "a BMC's port": (
        f"python -c '{HOLD_UDP}' >/dev/null 2>&1 & echo $! >/tmp/holder\n"
        "for _ in $(seq 300); do ss -Hlun | grep -q :6230 && break; sleep 0.1; done",
        "kill $(cat /tmp/holder)",
        {"NUM_NODES": 1},
        "udp port 6230 held by python",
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
        lab.run("down", "--purge")  # Or a lab that was not refused would spoil the tests that follow.
        lab.root(tidy)


@pytest.mark.parametrize("controllers", ["none", "bmo"])
def test_another_server_at_ironics_address_is_asked_nothing(lab, controllers):
    lab.set(DEVENV_CONTROLLERS=controllers, IRONIC_TLS_SETUP="false", NUM_NODES=1)
    lab.root("ip address add 172.22.0.2/32 dev lo")
    try:
        lab.root(f"docker run --detach --name=other --net=host {BUSYBOX} httpd -fvvp 172.22.0.2:6385")
        lab.root("curl -so/dev/null --retry 9 --retry-connrefused 172.22.0.2:6385/ready")
        assert "tcp port 6385 held by httpd" in lab.run("doctor", status=3).stdout
        assert "ironic" in {change["step"] for change in lab.json("plan")["changes"]}
        assert re.findall(r"url:(\S+)", lab.root("docker logs other 2>&1")) == ["/ready"]
    finally:
        lab.root("docker rm --force other; ip address del 172.22.0.2/32 dev lo")


def test_a_low_inotify_limit_is_named_with_its_remedy(lab):
    patch = "from devenv.labs.host import preflight; preflight.INOTIFY_LIMITS['max_user_instances'] = 2**31"
    report = lab.run_with(patch, "doctor", status=3).stdout
    assert re.search(
        r"found \d+, needed 2147483648; run `sudo sysctl fs.inotify.max_user_instances=2147483648`", report
    )


def test_a_user_who_has_just_joined_libvirts_group_and_has_no_sudo_is_told_to_log_in_again(lab):
    without_sudo = "from devenv.backends import privileged; privileged.way_to_root = lambda: None"
    user, socket = HostLab(lab.machine, "other").as_a_user(), "/run/libvirt/libvirt-sock"
    lab.root(f"getfacl {socket} >/tmp/acl; setfacl -b {socket}; chgrp libvirt {socket}; chmod 660 {socket}")
    lab.root("gpasswd --add user libvirt")
    try:
        report = user.run_with(without_sudo, "doctor", status=3).stdout
    finally:
        lab.root("gpasswd --delete user libvirt; cd /; setfacl --restore=/tmp/acl")
    assert re.search(r"FAIL - libvirt: .*before user joined the group libvirt.*Log in again", report)


def test_an_untested_pair_of_kind_and_its_node_gets_a_warning_first(lab):
    assert "untested pair" not in lab.run("plan").stderr
    lab.set(KIND_NODE_IMAGE_VERSION="v1.30.0")
    assert "kindest/node:v1.30.0 are an untested pair" in lab.run("plan").stderr


@pytest.mark.matrix
def test_a_kind_that_hangs_is_ended_with_a_bundle(lab):
    script = '[ "$1" = version ] && echo kind v0.31.0 || exec sleep 987'
    lab.root(f"mkdir -p /tmp/hung; printf '#!/bin/sh\\n{script}' >/tmp/hung/kind; chmod +x /tmp/hung/kind")
    lab.environment["PATH"] = f"/tmp/hung:{lab.machine.environment['PATH']}"
    errors = lab.run_with("from devenv.backends import kind; kind.SECONDS_TO_CREATE = 2", "up", status=1).stderr
    assert "kind did not end in 2 s" in errors
    assert lab.file(errors.split()[-1]).exists()
    assert "sleep 987" not in lab.root("ps -e -o args")
