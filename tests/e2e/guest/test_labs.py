"""Labs on Debian 13, made by an ordinary user whose umask is 027."""

import json
import subprocess

import pytest

from devenv.backends import machine
from tests.support.guest import disks
from tests.support.guest.disks import MIRROR, USER
from tests.support.guest.machine import GuestLab, booted
from tests.support.labs import eventually, states
from tests.support.rig import fixtures, public

pytestmark = pytest.mark.matrix

FORBIDDING = "/etc/sysctl.d/forbid.conf"
LIBVIRT_UNITS = "systemctl list-unit-files --state=enabled --no-legend 'libvirt*' 'virt*' || true"
ONE_VM = {"NUM_NODES": 1, "BMC_DRIVER": "redfish", "SKIP_APPLY_BMH": "true", "DEVENV_QUICK_RESET": "false"}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """Its port. Of the images that `configure` does not start, it has only the names."""
    folder, port = tmp_path_factory.mktemp("registry"), machine.free_port()
    for name, make in fixtures.lab_images().items():
        is_started = name.partition(":")[0] in ("metal3-io/ironic", "metal3-io/vbmc", "metal3-io/sushy-tools")
        public.Storage(folder).publish(name, make() if is_started else fixtures.busybox_image())
    config = {"version": 0.1, "storage": {"filesystem": {"rootdirectory": str(folder)}}}
    (folder / "config.yml").write_text(json.dumps(config | {"http": {"addr": f"127.0.0.1:{port}"}}))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["docker-registry", "serve", folder / "config.yml"], **quiet) as server:
        yield port
        server.kill()


@pytest.fixture(scope="module")
def guest(tmp_path_factory, registry):
    with booted(disks.prepared(), tmp_path_factory.mktemp("guest"), {5000: registry}) as guest:
        yield guest


@pytest.fixture
def way(request, guest):
    """`rootless`, `sudo` by the user's choice, or sudo because user namespaces are `forbidden`."""
    allowed = int(request.param != "forbidden")
    guest.root(f"echo kernel.unprivileged_userns_clone={allowed} >{FORBIDDING}; sysctl -p {FORBIDDING}")
    guest.root(f"rm -f /var/log/sudo.log; loginctl disable-linger {USER}")
    yield request.param
    assert bool(guest.sudo_calls()) == (request.param != "rootless")
    assert guest.root("ls /var/lib/devenv /run/devenv || true") == ""


def lab_in(guest, way, **settings):
    return GuestLab(guest, **settings, **({"DEVENV_ROOTLESS": "false"} if way == "sudo" else {}))


@pytest.mark.parametrize("way", ["rootless", "sudo", "forbidden"], indirect=True)
def test_a_fake_lab_outlives_its_login_and_recovers_from_a_reboot(guest, way):
    with lab_in(guest, way, NODES_PLATFORM="fake", NUM_NODES=1) as lab:
        said = lab.run("up").stderr
        assert ("needs sudo, because this machine forbids user namespaces" in said) == (way == "forbidden")
        guest.wait_until_logged_out()
        assert lab.json("status")["ready"]
        assert lab.run("exec", "--", "id", "-un").stdout == f"{USER}\n"

        guest.reboot()
        assert not lab.json("status")["ready"]
        assert states(lab.json("up")) == {"node-0": "available"}


def redfish(lab):
    """A function that makes a request of the only node's BMC."""
    (node,) = lab.json("status")["nodes"]
    url = node["bmc"].removeprefix("redfish+")

    def ask(method, path, **body):
        data = ["--json", json.dumps(body)] if body else []
        curl = "curl", "-sSk", "--fail-with-body", "-uadmin:password", "-X", method, *data, url + path
        return json.loads(lab.run("exec", "--", *curl).stdout or "{}")

    return ask


def switches_firmware(ask):
    def starts_with(path, **change):
        ask("POST", "/Actions/ComputerSystem.Reset", ResetType="ForceOff")
        ask("PATCH", path, **change)
        ask("POST", "/Actions/ComputerSystem.Reset", ResetType="On")
        assert ask("GET", "")["PowerState"] == "On"
        return ask("GET", path)

    for mode in "Legacy", "UEFI":
        assert starts_with("", Boot={"BootSourceOverrideMode": mode})["Boot"]["BootSourceOverrideMode"] == mode
    for enabled in True, False:
        assert starts_with("/SecureBoot", SecureBootEnable=enabled)["SecureBootEnable"] == enabled


@pytest.mark.parametrize("way", ["rootless", "forbidden"], indirect=True)
def test_a_vm_gets_a_lease_and_switches_its_firmware(guest, way):
    # The guest has no way out, and so neither has this lab.
    with lab_in(guest, way, **ONE_VM, DEVENV_ISOLATED="false") as lab:
        (node,) = lab.json("up")["nodes"]
        ask = redfish(lab)
        ask("POST", "/Actions/ComputerSystem.Reset", ResetType="On")
        assert lab.run("exec", "--", "getent", "-s", "dns", "ahostsv4", "mirror.test").stdout.split()[0] == MIRROR
        log = ".local/share/devenv/default/logs/dnsmasq.log"
        eventually(lambda: guest.sh(f"grep 'DHCPACK.*{node['mac']}' {log}", status=None).stdout, 1800, pause=15)
        switches_firmware(ask)
        assert guest.root("ps -o user= -C qemu-system-x86_64").split() == [USER]
        assert guest.root(LIBVIRT_UNITS) == ""


def test_doctor_shows_what_apparmor_has_denied(guest):
    profile = "profile devenv-test { /** mr, }"
    guest.root(f"echo '{profile}' | apparmor_parser -r; aa-exec -p devenv-test touch /tmp/denied || true")
    report = GuestLab(guest, NODES_PLATFORM="fake").run("doctor").stdout
    assert 'profile="devenv-test" name="/tmp/denied"' in report


def test_systemd_starts_a_host_labs_daemons_and_qemu_runs_as_its_own_user(guest):
    images = dict.fromkeys(["CONTAINER_REGISTRY", "DOCKER_HUB_PROXY"], f"{MIRROR}:5000")
    train = {name: fixtures.SETTINGS[name] for name in ("CAPM3RELEASEBRANCH", "KIND_NODE_IMAGE_VERSION")}
    own = {"BOOTSTRAP_CLUSTER": "kind", "DEVENV_AGENT": "small", "SKIP_NODE_IMAGE_PREPULL": "true"}
    assert "active" not in guest.root("systemctl is-active docker libvirtd || true").split()
    with GuestLab(guest, **ONE_VM, **images, **train, **own) as lab:
        lab.run("configure")
        assert guest.root("systemctl is-active docker libvirtd").split() == ["active", "active"]
        switches_firmware(redfish(lab))
        user, profile = guest.root("ps -o user:20=,label:80= -C qemu-system-x86_64").split(maxsplit=1)
        assert (user, profile.split()[1]) == ("libvirt-qemu", "(enforce)")
        lab.run("logs", "node-0")
    assert guest.root("ls /var/lib/libvirt/qemu/nvram /var/log/libvirt/qemu | grep 'VARS\\|serial0' || true") == ""
