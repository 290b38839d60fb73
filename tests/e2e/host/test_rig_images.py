"""The fixture images do what the published ones document. Labs cover the usual paths, so these are for the matrix."""

import json

import bcrypt
import pytest

from devenv.engine.waiting import wait_for
from tests.support.rig import public
from tests.support.rig.machine import ENGINES
from tests.support.rig.node_image import VERSION

pytestmark = pytest.mark.matrix

IRONIC = f"{public.REGISTRY}/metal3-io/ironic:release-35.0"
VIRSH = ["virsh", "--connect=qemu:///system"]
BIOS = {"capabilities": "boot_mode:bios"}
MAC = "52:54:00:00:00:01"
DOMAIN = f"""
<domain type='qemu'>
  <name>booted</name><memory unit='MiB'>768</memory><features><acpi/></features><cpu mode='maximum'/>
  <os><type machine='q35'>hvm</type><boot dev='network'/></os>
  <devices>
    <disk type='file'><source file='/opt/disk'/><target dev='vda'/></disk>
    <interface type='bridge'><source bridge='provisioning'/><mac address='{MAC}'/><model type='virtio'/></interface>
    <serial type='file'><source path='/opt/serial.log'/></serial>
  </devices>
</domain>
"""
CLUSTER = """
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking: {ipFamily: %s}
"""


@pytest.fixture(scope="module", params=ENGINES)
def machine(request, start_machine):
    machine = start_machine(request.param)
    machine.run(["ip", "link", "add", "provisioning", "up", "type", "bridge"])
    machine.run(["ip", "link", "add", "lab", "up", "type", "veth", "peer", "name", "lab-peer"])
    machine.run(["ip", "link", "set", "lab-peer", "up", "master", "provisioning"])
    machine.run(["iptables", "-I", "FORWARD", "-i", "provisioning", "-j", "ACCEPT"])
    machine.run(["ip", "address", "add", "172.22.0.1/24", "dev", "lab"])
    machine.run(["ip", "address", "add", "fd2e::1/64", "dev", "lab", "nodad"])
    return machine


@pytest.fixture
def start(machine):
    """Starts a container on the machine's network until the test is over."""
    names = []

    def start(name, image, *options, command=(), **variables):
        names.append(name)
        settings = [f"--env={variable}={value}" for variable, value in variables.items()]
        machine.run([machine.engine, "run", "-d", "--net=host", f"--name={name}", *settings, *options, image, *command])

    yield start
    for name in names:
        print(machine.run(["sh", "-c", f"{machine.engine} logs --tail=30 {name} 2>&1"], check=False).stdout)
    machine.run([machine.engine, "stop", "--time=2", *names])
    machine.run([machine.engine, "rm", "--volumes", *names])


def status(machine, url, *options):
    return int(machine.run(["curl", "-gsko/dev/null", "-m20", "-w%{http_code}", *options, url], check=False).stdout)


def wait_for_status(machine, expected, url, *options):
    wait_for(url, lambda: status(machine, url, *options) == expected, timeout=240, interval=1)


def running(machine, name):
    return machine.run([machine.engine, "inspect", "--format={{.State.Running}}", name]).stdout.strip() == "true"


def start_ironic(start, *options, **variables):
    for name in ("ironic", "httpd", "dnsmasq"):
        start(name, IRONIC, "--privileged", f"--entrypoint=/bin/run{name}", *options, HTTP_PORT=6180, **variables)


def test_ironic_with_tls_and_a_password_behind_keepalived(machine, start):
    machine.run(["cp", "-r", public.certificate(), "/opt/certs"])
    machine.path("/opt/htpasswd").write_bytes(b"user:" + bcrypt.hashpw(b"word", bcrypt.gensalt(4)))
    machine.run(["install", "-Dm644", "/dev/null", "/opt/tls/html/images/disk.img"])
    address = {"PROVISIONING_IP": "172.22.0.2", "PROVISIONING_INTERFACE": "lab"}
    start("keepalived", f"{public.REGISTRY}/metal3-io/keepalived:main", "--privileged", **address)
    start_ironic(
        start,
        *("-v/opt/tls:/shared", "-v/opt/certs:/certs/ironic", "-v/opt/htpasswd:/auth/ironic/htpasswd"),
        **address,
        IRONIC_REVERSE_PROXY_SETUP="true",
        RESTART_CONTAINER_CERTIFICATE_UPDATED="true",
        DHCP_RANGE="172.22.0.10,172.22.0.100",
        DHCP_HOSTS="00:00:00:00:00:01;00:00:00:00:00:02",
        DHCP_IGNORE="tag:!known",
        IRONIC_KERNEL_PARAMS="console=ttyS0",
        IRONIC_RAMDISK_SSH_KEY="ssh-ed25519 AAAA",
    )
    wait_for_status(machine, 200, "https://172.22.0.2:6385/v1/nodes", "-uuser:word")
    assert status(machine, "https://172.22.0.2:6385/v1/nodes") == 401
    assert status(machine, "https://172.22.0.2:6385/v1/") == 200
    assert status(machine, "http://172.22.0.2:6180/images/disk.img") == 403
    script = machine.run(["curl", "-sf", "http://172.22.0.2:6180/inspector.ipxe"]).stdout
    assert 'sshkey="ssh-ed25519 AAAA" console=ttyS0' in script
    assert machine.run(["curl", "-sfm20", "tftp://172.22.0.2/undionly.kpxe"]).stdout
    machine.run([machine.engine, "exec", "ironic", "/bin/ironic-readiness"])

    machine.path("/opt/certs/tls.crt").unlink()
    for name in ("ironic", "httpd"):
        wait_for(f"{name} to end", lambda name=name: not running(machine, name), timeout=120, interval=1)


def test_ironic_on_ipv6_and_mariadb_without_tls(machine, start):
    database = {"MARIADB_DATABASE": "ironic", "MARIADB_USER": "ironic", "MARIADB_PASSWORD": "word"}
    start("mariadb", f"{public.REGISTRY}/library/mariadb", MARIADB_RANDOM_ROOT_PASSWORD="yes", **database)
    machine.path("/opt/plain").mkdir()
    variables = {"PROVISIONING_IP": "fd2e::1", "DHCP_RANGE": "fd2e::10,fd2e::ff", "IRONIC_USE_MARIADB": "true"}
    start_ironic(start, "-v/opt/plain:/shared", PROVISIONING_INTERFACE="lab", **variables, **database)
    wait_for_status(machine, 200, "http://[fd2e::1]:6385/v1/nodes")
    query = ["mariadb", "-h127.0.0.1", "-uironic", "-pword", "-Ne", "select hostname from ironic.conductors"]
    assert "fd2e::1" in machine.run([machine.engine, "exec", "mariadb", *query]).stdout
    assert status(machine, "http://[fd2e::1]:6180/inspector.ipxe") == 200
    assert running(machine, "dnsmasq")


def test_the_emulators_reach_the_machines_libvirt(machine, start):
    domain = "<domain type='qemu'><name>node_0</name><memory>65536</memory><os><type>hvm</type></os></domain>"
    machine.run([*VIRSH, "define", "/dev/stdin"], stdin=domain)
    libvirt = "-v/var/run/libvirt:/var/run/libvirt"
    start("sushy-tools", f"{public.REGISTRY}/metal3-io/sushy-tools", libvirt)
    start("vbmc", f"{public.REGISTRY}/metal3-io/vbmc", libvirt)
    uuid = machine.run([*VIRSH, "domuuid", "node_0"]).stdout.strip()
    wait_for_status(machine, 200, f"http://127.0.0.1:8000/redfish/v1/Systems/{uuid}")
    in_vbmc = [machine.engine, "exec", "vbmc"]
    machine.run([*in_vbmc, "vbmc", "add", "--port=6230", "node_0"])
    machine.run([*in_vbmc, "vbmc", "start", "node_0"])
    machine.run([*in_vbmc, *["ipmitool", "-Ilanplus", "-H127.0.0.1", "-p6230", "-Uadmin", "-Ppassword", "power", "on"]])
    assert machine.run([*VIRSH, "domstate", "node_0"]).stdout.strip() == "running"
    machine.run([*VIRSH, "destroy", "node_0"])


def test_files_that_have_a_tls_server_are_refused_in_the_clear(machine, start):
    machine.run(["mkdir", "-p", "/opt/boot/html/redfish", "/opt/boot/custom_ipxe_firmware"])
    machine.run(["touch", "/opt/boot/html/redfish/cd.iso", "/opt/boot/custom_ipxe_firmware/undionly.kpxe"])
    mounts = [f"-v{public.certificate()}:/certs/{name}:ro" for name in ("ipxe", "vmedia")]
    start("httpd", IRONIC, "--entrypoint=/bin/runhttpd", "-v/opt/boot:/shared", *mounts, PROVISIONING_INTERFACE="lab")
    wait_for_status(machine, 200, "https://172.22.0.1:8084/inspector.ipxe")
    assert status(machine, "https://172.22.0.1:8083/redfish/cd.iso") == 200
    assert status(machine, "https://172.22.0.1:8084/redfish/cd.iso") == 403
    assert status(machine, "http://172.22.0.1/inspector.ipxe") == 403


def test_a_vm_boots_the_served_agent_and_is_inspected(machine, start):
    unpack = 'curl -sf "$IPA_BASEURI/ipa-centos9-master.tar.gz" | tar -xz --transform "s/^[^.]*/ironic-python-agent/"'
    machine.run(["mkdir", "-p", "/opt/inspect/html/images"])
    machine.run(["sh", "-c", f"{unpack} && truncate -s 10G /opt/disk"], cwd="/opt/inspect/html/images")
    machine.run(["cp", "-r", public.certificate(), "/opt/inspect/certs"])
    machine.run([*VIRSH, "define", "/dev/stdin"], stdin=DOMAIN)
    start("sushy-tools", f"{public.REGISTRY}/metal3-io/sushy-tools", "-v/var/run/libvirt:/var/run/libvirt")
    start_ironic(
        start,
        *("-v/opt/inspect:/shared", "-v/opt/inspect/certs:/certs/ironic"),
        PROVISIONING_IP="172.22.0.1",
        PROVISIONING_INTERFACE="lab",
        DHCP_RANGE="172.22.0.10,172.22.0.100",
        IRONIC_KERNEL_PARAMS="console=ttyS0",
        IRONIC_REVERSE_PROXY_SETUP="true",
    )
    url = "https://172.22.0.1:6385/v1"
    wait_for_status(machine, 200, f"{url}/drivers/redfish")

    def api(method, path, **body):
        headers = ["-HContent-Type: application/json", "-HX-OpenStack-Ironic-API-Version: 1.81"]
        data = ["-d", json.dumps(body)] if body else []
        reply = machine.run(["curl", "-sk", "--fail-with-body", "-X", method, *headers, *data, url + path]).stdout
        return json.loads(reply or "{}")

    def until_manageable(target):
        api("PUT", "/nodes/vm/states/provision", target=target)
        wait_for(target, lambda: not api("GET", "/nodes/vm")["target_provision_state"], timeout=420, interval=2)
        node = api("GET", "/nodes/vm")
        assert (node["provision_state"], node["last_error"]) == ("manageable", None)

    system = machine.run([*VIRSH, "domuuid", "booted"]).stdout.strip()
    bmc = {"redfish_address": "http://127.0.0.1:8000", "redfish_system_id": f"/redfish/v1/Systems/{system}"}
    node = api("POST", "/nodes", name="vm", driver="redfish", driver_info=bmc, properties=BIOS)
    api("POST", "/ports", node_uuid=node["uuid"], address=MAC)
    try:
        until_manageable("manage")
        until_manageable("inspect")
    finally:
        machine.run([*VIRSH, "destroy", "booted"], check=False)
        machine.run([*VIRSH, "undefine", "booted"])
    assert api("GET", "/nodes/vm/inventory")["inventory"]["disks"][0]["size"] == 10 << 30


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_kind_runs_a_pod_from_a_mirror(machine, start, family):
    engine = machine.engine
    start("registry", f"{public.REGISTRY}/library/registry:3.1.1")
    create = ["kind", "create", "cluster", f"--image={public.REGISTRY}/kindest/node:{VERSION}", "--config=-"]
    machine.run(create, stdin=CLUSTER % family)
    try:
        busybox, mirrored = f"{public.REGISTRY}/library/busybox", "127.0.0.1:5000/localimages/busybox"
        machine.run([engine, "pull", busybox])
        machine.run([engine, "tag", busybox, mirrored])
        machine.run([engine, "push", *(["--tls-verify=false"] if engine == "podman" else []), mirrored])
        in_node = [engine, "exec", "-i", "kind-control-plane"]
        write = 'mkdir "$0" && cat >"$0/hosts.toml"'
        host = {"ipv4": "172.22.0.1", "ipv6": "[fd2e::1]"}[family]
        url = f"http://{host}:5000"
        # containerd cannot parse a bracket in a table's name.
        mirror = {"ipv4": f'[host."{url}"]', "ipv6": f'server = "{url}"\n[host]'}[family]
        machine.run([*in_node, "sh", "-c", write, "/etc/containerd/certs.d/mirror.test"], stdin=mirror)
        machine.run(["kubectl", "wait", "--for=condition=Ready", "--timeout=300s", "node", "--all"])
        machine.run(["kubectl", "-n", "kube-system", "rollout", "status", "--timeout=300s", "deployment/coredns"])
        machine.run(["kubectl", "run", "pod", "--image=mirror.test/localimages/busybox", "--", "sleep", "600"])
        machine.run(["kubectl", "wait", "--for=condition=Ready", "--timeout=300s", "pod/pod"])
        service = json.loads(machine.run(["kubectl", "get", "-ojson", "service/kubernetes"]).stdout)["spec"]
        assert (":" in service["clusterIP"]) == (family == "ipv6")
        lookup = ["kubectl", "exec", "pod", "--", "nslookup", "kubernetes.default.svc.cluster.local"]
        wait_for("DNS", lambda: service["clusterIP"] in machine.run(lookup, check=False).stdout, timeout=60, interval=1)
    finally:
        print(machine.run(["kubectl", "get", "pods", "-A"], check=False).stdout)
        machine.run(["kind", "delete", "cluster"])
